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

# Two processes, and the kernel's counters. No real process has an ID as high as these.
proc:
  files:
    /proc/5000001/status: "Name:\tinit\nState:\tS (sleeping)\nPPid:\t0\nUid:\t0\t0\t0\t0\nThreads:\t1\n"
    /proc/5000001/cmdline: "/sbin/init\0"
    /proc/5000002/status: "Name:\tnginx\nState:\tR (running)\nPPid:\t5000001\nUid:\t33\t33\t33\t33\nThreads:\t4\n"
    /proc/5000002/cmdline: "nginx\0-g\0daemon off;\0"
    /proc/5000002/exe: {link: /usr/sbin/nginx}
    /proc/mounts: "/dev/vda1 / ext4 rw,relatime 0 0\nproc /proc proc rw 0 0\n"
    /proc/meminfo: "MemTotal: 1000 kB\nMemFree: 100 kB\nMemAvailable: 250 kB\nSwapTotal: 200 kB\nSwapFree: 150 kB\n"
    /proc/vmstat: "pswpin 1\npswpout 2\n"
    /proc/stat: "cpu 10 0 10 80 0 0 0 0\ncpu0 5 0 5 40 0 0 0 0\ncpu1 5 0 5 40 0 0 0 0\nintr 9 4 5\nbtime 1720000000\n"

# curl has an upgrade, vim is held, telnet is current, and nginx is on offer.
apt:
  commands:
    dpkg-query -W ...: |
      install ok installed curl 7.88-1 amd64
      install ok installed telnet 0.17-1 amd64
      hold ok installed vim 2:9.0-1 amd64
      deinstall ok config-files exim4 4.96-1 all
    apt-get -q update: "Hit:1 http://deb.example.com bookworm InRelease\nGet:2 http://deb.example.com updates InRelease [55 kB]\n"
    apt-get --just-print ...: "Inst curl [7.88-1] (7.88-2 Debian)\nConf curl (7.88-2 Debian [amd64])\n"
    apt-cache -q policy ...: ""
    apt-cache -q policy -- curl: "curl:\n  Candidate: 7.88-2\n  Version table:\n     7.88-2 500\n *** 7.88-1 100\n"
    apt-cache -q policy -- nginx: "nginx:\n  Candidate: 1.22-9\n  Version table:\n     1.22-9 500\n     1.22-1 500\n"
    apt-cache -q policy -- vim: "vim:\n  Candidate: 2:9.0-2\n  Version table:\n     2:9.0-2 500\n *** 2:9.0-1 100\n"

# curl has a fix, and httpd is on offer.
dnf:
  grains: {os: AlmaLinux, os_family: RedHat, osarch: x86_64}
  commands:
    rpm -qa ...: "curl 7.76-1 x86_64\n"
    dnf --quiet -y clean expire-cache: ""
    dnf --quiet --disablerepo=* versionlock list: ""
    dnf --quiet -y list ... httpd: "Available Packages\nhttpd.x86_64 2.4-1 appstream\n"
    dnf --quiet -y updateinfo list --all: "  ALSA-2024:1 Important/Sec. curl-7.76-2.x86_64\ni ALBA-2023:1 bugfix curl-7.76-1.x86_64\n"

# An authority, and a certificate that it has signed. They are used nowhere else.
pki:
  files:
    /etc/pki/ca.key: &ca_key |
      -----BEGIN PRIVATE KEY-----
      MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQghN6DUzdRURE2SgBy
      cJA4qWj3tQkQ1oYE4/2JvKrcExShRANCAARMtxsg0E7Nsu6jAVfzM2kBRx0NYyEs
      KvsP4EOADXPNzZ/VHDqtpDdM2BjZS5vwOo9YfWz182ZyLvrUjmIcEuu1
      -----END PRIVATE KEY-----
    /etc/pki/ca.crt: &ca_crt |
      -----BEGIN CERTIFICATE-----
      MIIBYTCCAQigAwIBAgIBATAKBggqhkjOPQQDAjAPMQ0wCwYDVQQDDARSb290MCAX
      DTI3MDEwMTEwMzIxMFoYDzIxMDkwMjIwMTAzMjEwWjAPMQ0wCwYDVQQDDARSb290
      MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAETLcbINBOzbLuowFX8zNpAUcdDWMh
      LCr7D+BDgA1zzc2f1Rw6raQ3TNgY2Uub8DqPWH1s9fNmci761I5iHBLrtaNTMFEw
      HQYDVR0OBBYEFDReIDJ/5YTd8rp+Dkr1/VzEaUw4MB8GA1UdIwQYMBaAFDReIDJ/
      5YTd8rp+Dkr1/VzEaUw4MA8GA1UdEwEB/wQFMAMBAf8wCgYIKoZIzj0EAwIDRwAw
      RAIgDXUrjfQFLqzqIpqv22xe3FILbkHmnCqbzvmTNRj/QAECIC1mlSkkeN3nE51/
      xTU/HExDxFgeaKuHrDrHp6TYNtQk
      -----END CERTIFICATE-----
    /etc/pki/ca.crl: &ca_crl |
      -----BEGIN X509 CRL-----
      MIGWMD0wCgYIKoZIzj0EAwIwDzENMAsGA1UEAwwEUm9vdBcNMjcwMTAxMTAzMjEw
      WhgPMjA4MTEwMDQxMDMyMTBaMAoGCCqGSM49BAMCA0kAMEYCIQD4JLrjMVBDUbji
      /bLWhVuWKslJHL76kwopU5vea4fWygIhAPmfiG+ME+kJQfPHDqhcu2VREeXYHhaY
      q7NcCvFn58aF
      -----END X509 CRL-----
    /etc/pki/web.key: &web_key |
      -----BEGIN PRIVATE KEY-----
      MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgsE6E9WJZv/EJ6OuB
      vP1KqO/J5faTLIcCRr9LAYbYmrOhRANCAAQlxPalcUPNBhTn88OIN2pwRRqW/nbZ
      tQtcnxSVMHTif48Xb0quk74g7YbRYrWis7pkEf6Ds8ZYDBQMN79CiXt1
      -----END PRIVATE KEY-----
    /etc/pki/web.csr: &web_csr |
      -----BEGIN CERTIFICATE REQUEST-----
      MIIBAjCBqQIBADAaMRgwFgYDVQQDDA93d3cuZXhhbXBsZS5jb20wWTATBgcqhkjO
      PQIBBggqhkjOPQMBBwNCAAQlxPalcUPNBhTn88OIN2pwRRqW/nbZtQtcnxSVMHTi
      f48Xb0quk74g7YbRYrWis7pkEf6Ds8ZYDBQMN79CiXt1oC0wKwYJKoZIhvcNAQkO
      MR4wHDAaBgNVHREEEzARgg93d3cuZXhhbXBsZS5jb20wCgYIKoZIzj0EAwIDSAAw
      RQIhAMPFr4aLNZapdG0TrcdCpdKdyR56Yz2QC8B6ME/wPXjbAiB9hKtNX2favMMb
      Fsi2X6YYmsjKs9aAWRKpZk7nFqQzWQ==
      -----END CERTIFICATE REQUEST-----
    /etc/pki/web.crt: &web_crt |
      -----BEGIN CERTIFICATE-----
      MIIBeDCCAR6gAwIBAgIBTTAKBggqhkjOPQQDAjAPMQ0wCwYDVQQDDARSb290MCAX
      DTI3MDEwMTEwMzIxMFoYDzIwODExMDA0MTAzMjEwWjAaMRgwFgYDVQQDDA93d3cu
      ZXhhbXBsZS5jb20wWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAAQlxPalcUPNBhTn
      88OIN2pwRRqW/nbZtQtcnxSVMHTif48Xb0quk74g7YbRYrWis7pkEf6Ds8ZYDBQM
      N79CiXt1o14wXDAaBgNVHREEEzARgg93d3cuZXhhbXBsZS5jb20wHQYDVR0OBBYE
      FGIa5jHYqVj6F32nfMkvKvawgdFdMB8GA1UdIwQYMBaAFDReIDJ/5YTd8rp+Dkr1
      /VzEaUw4MAoGCCqGSM49BAMCA0gAMEUCIFx7RabeRGCfkfv7UgY0P+fDp4St1/Mc
      EcuBt3RCO+fkAiEA+Lg4PfvoKh5OQs51BxnR2aA7QbPnMN2HPxgilOGY0/8=
      -----END CERTIFICATE-----
    /etc/pki/site/site_ca_cert.key: *ca_key
    /etc/pki/site/site_ca_cert.crt: *ca_crt
    /etc/pki/site/certs/www.key: *web_key
    /etc/pki/site/certs/www.csr: *web_csr
    /etc/pki/site/certs/www.crt: *web_crt
    /etc/letsencrypt/live/www.example.com/cert.pem: *web_crt
    /etc/letsencrypt/live/www.example.com/privkey.pem: *web_key

# An engine with the running container `web`, the stopped `old`, the image `nginx`, the network `back` and the volume `data`.
docker:
  programs: [docker]
  commands:
    (http) GET ...: {status: 404, stdout: '{"message": "No such object"}'}
    (http) GET /info: '{"LoggingDriver": "json-file", "DefaultRuntime": "runc"}'
    (http) GET /containers/web/json: &web >-
      {"Id": "c0ffee", "Name": "/web", "Image": "sha256:1ab", "State": {"Running": true, "Pid": 700},
      "Config": {"Cmd": ["nginx"], "AttachStdout": true, "AttachStderr": true},
      "HostConfig": {"NetworkMode": "default", "LogConfig": {"Type": "json-file"}, "ShmSize": 67108864, "Runtime": "runc"},
      "NetworkSettings": {"Networks": {"bridge": {}}, "Ports": {"80/tcp": [{"HostIp": "0.0.0.0", "HostPort": "8080"}]}}}
    (http) GET /containers/c0ffee/json: *web
    (http) GET /containers/old/json: '{"Id": "01d", "Name": "/old", "State": {"Running": false}}'
    (http) GET /containers/json...: '[{"Id": "c0ffee", "Names": ["/web"]}]'
    (http) GET /images/nginx/json: &nginx '{"Id": "sha256:1ab", "RepoTags": ["nginx:latest"], "Size": 2048, "Config": {"Cmd": ["nginx"]}}'
    (http) GET /images/sha256:1ab/json: *nginx
    (http) GET /images/json...: '[{"Id": "sha256:1ab", "RepoTags": ["nginx:latest"]}]'
    (http) GET /networks: '[{"Name": "back", "Id": "be7", "Driver": "bridge", "IPAM": {"Driver": "default", "Config": [{"Subnet": "10.1.0.0/24"}]}}]'
    (http) GET /networks/b...: '{"Name": "back", "Containers": {"c0ffee": {"Name": "web"}}}'
    (http) GET /volumes: '{"Volumes": [{"Name": "data", "Driver": "local"}]}'
    (http) GET /volumes/data: '{"Name": "data"}'
