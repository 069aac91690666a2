# A rollout's check. It stands in for a request to the service.
database-answers:
  cmd.run:
    - name: grep -q db1:5432 {{ opts.root_dir }}/site/app.conf
