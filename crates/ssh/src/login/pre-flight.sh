# Runs the script on standard input, if it is forced or there is no private directory yet. The rules of start.sh apply.
forced=$1 owner=$(id -u "$2") thin=$3;
name=.natron-$owner;
shift 3;
if [ -z "$forced" ]; then
  [ -d "$thin" ] && exit 0;
  for place in /var/tmp "$HOME" /tmp /dev/shm; do
    [ -z "$thin" ] && [ "$(stat -c %u "$place/$name" 2>/dev/null)" = "$owner" ] && exit 0;
  done;
fi;
script=$(mktemp) || exit;
cat >"$script" && /bin/sh "$script" "$@" </dev/null;
status=$?;
rm -f "$script";
exit $status
