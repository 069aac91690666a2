# Runs the script on standard input, if it is forced or there is no private directory yet. The rules of start.sh apply.
forced=$1 name=.natron-$(id -u "$2") thin=$3;
shift 3;
if [ -z "$forced" ]; then
  for place in "$thin" "${thin:-/var/tmp}/$name" "${thin:-$HOME}/$name" "${thin:-/tmp}/$name"; do
    [ -d "$place" ] && exit 0;
  done;
fi;
script=$(mktemp) || exit;
cat >"$script" && /bin/sh "$script" "$@" </dev/null;
status=$?;
rm -f "$script";
exit $status
