package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// PuppetServer runs Debian's puppetserver. Its CA signs the agents' certificates, which etcd uses too.
const PuppetServer Host = "p1"

// Unsigned is the spare whose request Puppet's CA does not sign by itself.
const Unsigned Host = "e4"

// Where Hiera lists the members.
const (
	HieraFile = "/srv/hiera/common.yaml"
	HieraKey  = "profile::etcd::members"
)

// RunPuppet is a script that runs a host's agent once.
const RunPuppet = "puppet agent --test --waitforlock 1 --maxwaitforlock 5m || [ $? = 2 ]"

// Certname is h's name in Puppet, which is not one that kwiz could guess.
func (h Host) Certname() string { return "node-" + h.FQDN() }

func (l *Lab) buildPuppetServer(ctx context.Context) error {
	return l.buildLayer(ctx, "puppetserver", "puppetserver", "systemctl disable puppet puppetserver")
}

func (l *Lab) puppetLayer(h Host) string {
	if h == PuppetServer {
		return l.cache("puppetserver", "layer")
	}
	return l.cache("puppet", "layer")
}

// makePuppet starts the server and sets the agents up. Their daemons stay off, for a scenario to start.
func (l *Lab) makePuppet(ctx context.Context, layout Layout) error {
	agents := slices.Concat(layout.Etcd, layout.Spares)
	if err := l.startPuppetServer(ctx, layout.Etcd, agents); err != nil {
		return err
	}
	const settings = "[main]\nssldir = /srv/puppet-ssl\nkeylength = 2048\ncertname = %s\ndns_alt_names = %s\nserver = %s\n" +
		"[agent]\nruninterval = 20\n"
	return onEach(ctx, agents, func(ctx context.Context, h Host) error {
		return l.writeFiles(ctx, h, map[string]string{
			"/etc/puppet/puppet.conf": fmt.Sprintf(settings, h.Certname(), h.FQDN(), PuppetServer.FQDN()),
			// The first of these would look for a cloud's metadata service. The others only cost time.
			"/etc/facter/facter.conf": `facts: {blocklist: [EC2, GCE, az_metadata, cloud, hypervisors, augeas, disks, "file system", ssh]}`,
		})
	})
}

func (l *Lab) startPuppetServer(ctx context.Context, members, agents []Host) error {
	data, autosign := "---\n# The members, by FQDN.\n"+HieraKey+":\n", ""
	for _, h := range members {
		data += "  - " + h.FQDN() + "\n"
	}
	for _, h := range agents {
		if h != Unsigned {
			autosign += h.Certname() + "\n"
		}
	}
	const ca = "/etc/puppet/puppetserver/ca"
	if err := l.writeFiles(ctx, PuppetServer, map[string]string{
		HieraFile:                   data + "profile::backup::passphrase: not-for-the-journal\n",
		"/etc/puppet/hiera.yaml":    "version: 5\nhierarchy: [{name: common, datadir: /srv/hiera, path: common.yaml, data_hash: yaml_data}]\n",
		"/etc/puppet/autosign.conf": autosign,
		"/etc/puppet/puppet.conf": fmt.Sprintf("[main]\ncertname = %s\nserver = %[1]s\nkeylength = 2048\ncadir = %s\nreports = none\n",
			PuppetServer.FQDN(), ca),
		"/etc/puppet/code/environments/production/manifests/site.pp": puppetSite,
		"/etc/puppet/puppetserver/conf.d/lab.conf": "certificate-authority.allow-subject-alt-names: true\n" +
			"jruby-puppet: {max-active-instances: 1, compile-mode: off}\nproduct.check-for-updates: false\n",
		// The quick compiler alone, and one thread for garbage: the server lives for minutes, on few cores.
		"/etc/default/puppetserver": `JAVA_ARGS="-Xms512m -Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC ` +
			`-Djruby.logger.class=com.puppetlabs.jruby_utils.jruby.Slf4jLogger"` + "\n",
	}); err != nil {
		return err
	}
	if _, err := l.SSH(ctx, PuppetServer, `chmod -R a+rX /srv/hiera /etc/puppet/*.* /etc/puppet/code /etc/puppet/puppetserver/conf.d
		systemctl enable --quiet --now puppetserver || { journalctl -u puppetserver -n 15; false; }`); err != nil {
		return err
	}
	// The lab's own client of etcd needs a certificate from that CA too.
	certificate, err := l.SSH(ctx, PuppetServer, "cat "+ca+"/ca_crt.pem")
	key, keyErr := l.SSH(ctx, PuppetServer, "cat "+ca+"/ca_key.pem")
	return errors.Join(err, keyErr, writeFile(l.key("etcd-ca.pem"), certificate), writeFile(l.key("etcd-ca-key.pem"), key))
}

// foundByPuppet copies the certificates by hand, since the manifest leaves them alone.
func (l *Lab) foundByPuppet(ctx context.Context, h Host) error {
	_, err := l.SSH(ctx, h, `DEBIAN_FRONTEND=noninteractive apt-get install -qq -y etcd-server >/dev/null
		systemctl stop etcd
		rm -r /var/lib/etcd/default
		puppet ssl bootstrap --waitforcert 1 --maxwaitforcert 2m
		cd /srv/puppet-ssl
		install -D -m 644 certs/ca.pem /etc/etcd/ssl/ca.pem
		install -m 644 certs/node-* /etc/etcd/ssl/cert.pem
		install -m 400 -o etcd private_keys/node-* /etc/etcd/ssl/key.pem
		`+RunPuppet)
	return err
}
