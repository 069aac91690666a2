# Adds the public key on standard input to authorized_keys, unless it is there. The rules of start.sh apply.
set -e;
umask 077;
read -r kind key comment;
cd;
mkdir -p .ssh;
file=.ssh/authorized_keys;
if grep -v "^ *#" $file 2>/dev/null | grep -qF "$key"; then exit; fi;
if [ -n "$(tail -c 1 $file 2>/dev/null)" ]; then echo >>$file; fi;
printf "%s %s %s" "$kind" "$key" "$comment" >>$file;
echo >>$file;
restorecon -F .ssh $file 2>/dev/null || true
