"""Salt's usual directories. The options say which ones are in use."""

ROOT_DIR, CONFIG_DIR, CACHE_DIR, LOGS_DIR = "/", "/etc/salt", "/var/cache/salt", "/var/log/salt"
SOCK_DIR, PIDFILE_DIR, SRV_ROOT_DIR = "/var/run/salt", "/var/run", "/srv"
BASE_FILE_ROOTS_DIR, BASE_PILLAR_ROOTS_DIR = "/srv/salt", "/srv/pillar"
