#!/bin/busybox sh
# The guest's first process. Its root becomes the host's, under an overlay that is thrown away.
/bin/busybox --install -s /bin
depmod
# A kernel may have any of them built in.
modprobe -qa virtio_pci 9pnet_virtio 9p overlay

mkdir -p /host /changes /merged
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=1048576 host /host
mount -t tmpfs changes /changes
mkdir /changes/files /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/files,workdir=/changes/work merged /merged

while read -r type place options; do
  mkdir -p "/merged/$place"
  mount -t "$type" -o "${options:-rw}" "$type" "/merged/$place"
done <<MOUNTS
proc proc
sysfs sys
securityfs sys/kernel/security
cgroup2 sys/fs/cgroup
devtmpfs dev
devpts dev/pts ptmxmode=0666
tmpfs dev/shm
tmpfs run mode=0755
MOUNTS
ln -s /proc/self/fd /merged/dev/fd
for stream in 0:stdin 1:stdout 2:stderr; do ln -s "fd/${stream%:*}" "/merged/dev/${stream#*:}"; done

cp /bin/busybox /job /merged/run/
# The console is not the job's terminal, and the second serial port takes its status to the host.
echo '{ sh /run/job; echo $? > /dev/ttyS1; sleep 1; /run/busybox poweroff -f; } < /dev/null 2>&1 | cat' \
  > /merged/run/report
grep -q systemd.unit=job.service /merged/proc/cmdline || exec switch_root /merged /bin/sh /run/report

# The guest is no container, even if the host is one.
rm -f /merged/.dockerenv /merged/usr/sbin/policy-rc.d
# systemd would empty /tmp, where the checkout may be.
mkdir -p /merged/etc/tmpfiles.d /merged/run/systemd/system
ln -sf /dev/null /merged/etc/tmpfiles.d/tmp.conf
cat > /merged/run/systemd/system/job.service <<UNIT
[Unit]
FailureAction=poweroff-immediate
[Service]
ExecStart=/bin/sh /run/report
StandardOutput=file:/dev/console
RuntimeMaxSec=30min
UNIT
exec switch_root /merged /lib/systemd/systemd
