package lab

import (
	"context"
	"os"
)

const logindRecipe = `cd /mnt
apt-get download -qq -o APT::Sandbox::User=root libpam-systemd
mv libpam-systemd_*.deb pam.deb`

// AddLogindSessions has a newer host register its logins with logind, as a full installation does.
func (l *Lab) AddLogindSessions(ctx context.Context, h Host) error {
	err := l.cached("logind", packagesScript+logindRecipe, func(dir string) error {
		return runContained(ctx, "bash", "-c", packagesScript, "packages", l.cache("debian-13"), dir, "tar", logindRecipe)
	})
	if err != nil {
		return err
	}
	deb, err := os.Open(l.cache("logind", "pam.deb"))
	if err != nil {
		return err
	}
	defer func() { _ = deb.Close() }()
	cmd := l.SSHCommand(ctx, h, "cat >pam.deb && DEBIAN_FRONTEND=noninteractive dpkg --force-depends-version -i pam.deb")
	cmd.Stdin = deb
	_, err = output(string(h)+": install pam_systemd", cmd)
	return err
}
