{{ opts.root_dir }}/site/admin-password:
  file.managed:
    - contents_pillar: admin_password
    - mode: '0600'
    - show_changes: False
    - makedirs: True
