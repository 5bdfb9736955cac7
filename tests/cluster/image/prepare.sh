# shellcheck shell=sh
# Runs inside the new image, once its packages and the files of etc/ are in place.
set -eu

echo node >/etc/hostname
echo '127.0.0.1 localhost node' >/etc/hosts
: >/etc/resolv.conf
chown -R root: /etc/slurm

# Each scenario takes users that no other has had. Adding them under emulation would be slow.
for number in $(seq 100); do
    useradd --create-home --shell /bin/bash "user$number"
done

systemctl --quiet enable second-address.service
systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
    e2scrub_all.timer e2scrub_reap.service fstrim.timer getty.target
rm /prepare.sh
