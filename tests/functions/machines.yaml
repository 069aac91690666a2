# Machines that cases start from. README.md has the format.

default:
  env: {PATH: "/usr/bin:/bin", HOME: /root, SHELL: /bin/sh}
  grains:
    id: web1
    host: web1
    fqdn: web1.example.com
    kernel: Linux
    kernelrelease: 6.1.0-18-amd64
    os: Debian
    os_family: Debian
    osarch: amd64
    osrelease: "12"
    osmajorrelease: 12
    oscodename: bookworm
    shell: /bin/sh
    roles: [web]
    ipv4: [10.0.0.5, 127.0.0.1]
  programs: [/bin/sh]
  files:
    /etc/passwd: |
      root:x:0:0:root:/root:/bin/bash
      www-data:x:33:33:www-data:/var/www:/usr/sbin/nologin
      alice:x:1000:1000:Alice,,,:/home/alice:/bin/bash
    /etc/group: |
      root:x:0:
      sudo:x:27:alice
      www-data:x:33:
      alice:x:1000:
    /etc/hosts: |
      127.0.0.1 localhost
      10.0.0.5 web1.example.com web1
    /proc/sys/kernel/hostname: "web1\n"
    /root: {directory: true, mode: "0700"}
    /home/alice: {directory: true, uid: 1000, gid: 1000}
    /srv: {directory: true}
    /tmp: {directory: true, mode: "1777"}

redhat:
  grains: {os: AlmaLinux, os_family: RedHat, osarch: x86_64, osrelease: "9.4", osmajorrelease: 9}

systemd:
  grains: {init: systemd}
  programs: [systemctl]
  files:
    /run/systemd/system: {directory: true}
