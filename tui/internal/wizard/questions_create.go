package wizard

import (
	"kwiz/steps"
	"kwiz/tui/internal/form"
)

func (d *details) askCreation() {
	given := d.base.Create
	var (
		version  = form.NewText(given.Version, "the mirror's stable release")
		endpoint = form.NewText(given.Endpoint, "the first control plane")
		pods     = form.NewText(given.PodSubnet, "10.244.0.0/16")
		services = form.NewText(given.ServiceSubnet, "10.96.0.0/12")
		audit    = &form.Switch{Text: "keep a log of who did what", On: given.Audit}
		encrypt  = &form.Switch{Text: "encrypt them in etcd", On: given.EncryptSecrets}
	)
	d.ask(func(r *steps.Request) error {
		o := &r.Create
		o.Version, o.Endpoint, o.PodSubnet, o.ServiceSubnet = version.Text(), endpoint.Text(), pods.Text(), services.Text()
		o.Audit, o.EncryptSecrets = audit.On, encrypt.On
		return nil
	},
		form.Row{Label: "Version", Field: version, Help: "of Kubernetes, as X.Y.Z"},
		form.Row{Label: "Endpoint", Field: endpoint, Help: "HOST[:PORT] at which nodes reach the API"},
		form.Row{Label: "Pods", Field: pods, Help: "a range; for dual stack, two with a comma between"},
		form.Row{Label: "Services", Field: services, Help: "a range; for dual stack, two with a comma between"},
		form.Row{Label: "Audit", Field: audit, Help: "--audit"},
		form.Row{Label: "Secrets", Field: encrypt, Help: "--encrypt-secrets"},
	)
	if d.session.Served { // the files would be the server's
		return
	}
	policy, network, kubeconfig := form.NewText(given.AuditPolicy, "kwiz's own"), form.NewText(given.Network, "none"), form.NewText(given.Kubeconfig, "none")
	d.ask(func(r *steps.Request) error {
		r.Create.AuditPolicy, r.Create.Network, r.Create.Kubeconfig = atHome(policy.Text()), atHome(network.Text()), atHome(kubeconfig.Text())
		return nil
	},
		form.Row{Label: "Policy", Field: policy, Help: "a file with an audit policy; it turns the log on"},
		form.Row{Label: "Network", Field: network, Help: "a file with a network plug-in's manifest"},
		form.Row{Label: "Kubeconfig", Field: kubeconfig, Help: "a file to write the admin's to"},
	)
}
