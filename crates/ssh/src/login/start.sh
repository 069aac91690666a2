# Finds Natron on a host or receives it, and starts it in a private directory.
#
# It travels as one line in single quotes, through any login shell. So each statement ends with a semicolon, and there
# is no single quote or backslash, nor an exclamation mark without a space after it.
mark=$1 version=$2 thin=$3 builds=$4 early=$6;
say() { printf %s "$mark:$*;"; };
[ -t 0 ] && stty raw -echo -iexten;
[ -z "$5" ] || eval "PATH=$5";
# The task may have been sent already: a line, and then that many bytes.
[ -z "$early" ] || read -r line;
machine=$(uname -sm) me=$(id -u) hash=;
for build in $builds; do
  [ "Linux ${build%%:*}" = "$machine" ] && hash=${build##*:} build=${build%:*} kilobytes=${build#*:};
done;

ours() { [ -d "$1" ] && [ -O "$1" ] && [ ! -L "$1" ]; };

# The owner of a directory can swap what is in it.
trusted() { case $(stat -L -c %u "$1") in 0 | "$me" | "$SUDO_UID") ;; *) return 1 ;; esac; };

# It returns only if the program is not Natron of this version.
start() {
  "$1" ssh-host "$version" </dev/null >/dev/null 2>&1 || return;
  "$1" ssh-host "$version" "$mark" "$directory";
  exit;
};

# What comes after a failure is still read, or it would be taken for the next message.
receive() { head -c "$size" | { $unpack 2>&1 >"$part"; cat >/dev/null; }; };

has_room() {
  { echo exit >"$part" && chmod 700 "$part"; } 2>&1 || return;
  "$part" 2>/dev/null || { echo "programs cannot run there, as with noexec"; return 1; };
  free=$(df -Pk "$directory" 2>/dev/null | { read -r head; read -r device size used free rest; echo "$free"; });
  [ "$free" -lt "$kilobytes" ] 2>/dev/null && { echo "No space left on device: it needs $kilobytes KiB"; return 1; };
  return 0;
};

verify() {
  sum=$(sha256sum <"$part" || openssl dgst -sha256 -r <"$part") 2>/dev/null;
  [ "${sum%% *}" = "$hash" ] || { echo "the copy does not have the hash of the original"; return 1; };
  "$part" ssh-host "$version" 2>&1 </dev/null || { echo "the build does not run there"; return 2; };
  sync "$part" 2>/dev/null;
  find "$directory" -maxdepth 1 -type f -mtime +7 -exec rm -f {} + 2>/dev/null;
  mv -f "$part" "$directory/natron-$hash" 2>&1;
};

# A directory that holds past runs stays in use, so that their history does.
set -- /var/tmp "$HOME" /tmp /dev/shm;
for place do ours "$place/.natron-$me" && [ -d "$place/.natron-$me/hosts" ] && set -- "$place" "$@" && break; done;
[ -z "$thin" ] || { mkdir -p -m 700 "$thin" 2>/dev/null; set -- "$thin" "$@"; };

trap "exit 1" HUP PIPE TERM;
discard() { [ -z "$part" ] || rm -f "$part"; };
trap discard EXIT;
part=;
for place do
  directory=$place/.natron-$me;
  [ -d "$directory" ] || mkdir -m 700 "$directory" 2>/dev/null;
  if ! ours "$directory" || { [ "$place" = "$thin" ] && ! trusted "$place"; }; then
    say "skip $place: there is no directory of this user alone, and none can be made";
    continue;
  fi;
  for program in "$directory/natron-$hash" "$(command -v natron)" /usr/local/bin/natron; do
    [ -x "$program" ] && start "$program";
  done;
  [ -n "$hash" ] || { rmdir "$directory" 2>/dev/null; say "lack $machine"; exit 1; };
  part=$directory/part-$$ status=1;
  if why=$(has_room); then
    [ -z "$early" ] || head -c "$early" >/dev/null;
    early=;
    say "send ${machine#Linux } $(command -v gzip >/dev/null && echo gzip)";
    read -r size unpack || exit;
    why=$(receive; verify) && start "$directory/natron-$hash";
    status=$?;
  fi;
  discard;
  rmdir "$directory" 2>/dev/null;
  say "skip $place: $why";
  [ $status = 2 ] && exit 1;
done;
exit 1
