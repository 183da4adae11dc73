package endpoint

import (
	"context"
	"net"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// destination is the HOST:PORT that a move leads to, and the host in that.
func destination(ctx context.Context, s *cluster.Survey, mv Move) (address, name string, _ error) {
	if address = mv.To; address == "" {
		f, err := s.Host(mv.NewHost).Probe(ctx)
		if err != nil {
			return "", "", err
		}
		address = s.Server(mv.NewHost, f).Address
	}
	name, _, err := net.SplitHostPort(address)
	return address, name, err
}

// ReachEndpoint refuses unless the machine finds one of this cluster's API servers ready at the new endpoint.
func ReachEndpoint(s *cluster.Survey, m *cluster.Machine, mv Move) engine.Step {
	return engine.Step{
		ID: "reach", Title: "Reach the new endpoint", Timeout: s.Timeouts.Step, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			address, _, err := destination(ctx, s, mv)
			if err != nil {
				return err
			}
			limited, cancel := context.WithTimeout(ctx, 3*s.Timeouts.Request)
			defer cancel()
			server := kube.Server{Name: m.Name, Address: address, Dial: s.Host(m).Dial}
			err = engine.Await(limited, "an API server at "+address, func(ctx context.Context) error { return engine.Retryable(s.API.Ready(ctx, server)) })
			if err != nil && ctx.Err() == nil {
				return engine.WithFix(engine.Refuse("%v", err), "Make "+address+" lead to the control planes that stay, or name another --endpoint.")
			}
			return err
		},
	}
}

// renamed is a list of SANs with a name added, and the lost ones taken out.
func renamed(names []string, name string, lost []string) []string {
	if names = slices.DeleteFunc(slices.Clone(names), func(n string) bool { return slices.Contains(lost, n) }); !slices.Contains(names, name) {
		names = append(names, name)
	}
	return names
}

// CertifyEndpoint adds the new endpoint to an API server's certificate, if it is reached there.
func CertifyEndpoint(s *cluster.Survey, m *cluster.Machine, mv Move) engine.Step {
	return reissue(s, m, mv, "Name it in the API server's certificate", nil)
}

// DecertifyEndpoint takes the lost names out, once no node uses them.
func DecertifyEndpoint(s *cluster.Survey, m *cluster.Machine, mv Move) engine.Step {
	return reissue(s, m, mv, "Take the old one out of its certificate", mv.Lost)
}

// reissue keeps the key, and the API server reloads the file by itself.
func reissue(s *cluster.Survey, m *cluster.Machine, mv Move, title string, lost []string) engine.Step {
	var (
		file   string
		signed []byte
	)
	base := engine.Step{ID: "sans", Title: title, Timeout: s.Timeouts.Step}
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			_, name, err := destination(ctx, s, mv)
			if err != nil {
				return false, err
			}
			api := f.StaticPod(kubeadm.APIServer)
			file = api.Flag("tls-cert-file")
			ca, key := path.Join(s.Facts.Kubeadm.CertsDir, "ca.crt"), path.Join(s.Facts.Kubeadm.CertsDir, "ca.key")
			files, err := s.Host(m).Read(ctx, file, ca, key)
			if err != nil {
				return false, err
			}
			old, err := pki.Parse(files[file])
			if err != nil {
				return false, err
			}
			// Only the heir is ever reached at its own address.
			covered := old.VerifyHostname(name) == nil || mv.NewHost != nil && mv.NewHost != m
			authority, canSign := pki.FindAuthority(files[ca], old, [][]byte{files[key]})
			switch {
			case covered && (!canSign || !slices.ContainsFunc(pki.Names(old), func(n string) bool { return slices.Contains(lost, n) })):
				return true, nil
			case !canSign:
				return false, engine.WithFix(engine.Refuse("%s lacks %s, and there is no %s to sign it with", file, name, key), "Have the CA issue that certificate anew, with that name.")
			}
			signed, err = authority.Rename(old, renamed(pki.Names(old), name, lost))
			return false, err
		},
		func(ctx context.Context, h host.Host, _ *host.Facts) error { return h.Replace(ctx, file, signed) })
}

// AnnounceEndpoint changes what joining nodes and kube-proxy are told, once the endpoint's certificate names it.
func AnnounceEndpoint(s *cluster.Survey, m *cluster.Machine, mv Move) engine.Step {
	return engine.Step{
		ID: "announce", Title: "Update cluster-info and kube-proxy", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			address, _, err := destination(ctx, s, mv)
			if err != nil {
				return err
			}
			server := kube.Server{Address: address, Dial: s.Host(m).Dial}
			if err := engine.Await(ctx, address+" to show its new certificate", func(ctx context.Context) error { return s.API.Certified(ctx, server) }); err != nil {
				return err
			}
			for _, setting := range []kube.Setting{kube.ClusterInfo, kube.ProxyConfig} {
				text, err := s.API.ReadIfAny(ctx, setting)
				if old := kube.ServerIn(text); err == nil && mv.Concerns(old) {
					engine.Logf(ctx, "%s: %s is now https://%s", setting, old, address)
					err = s.API.Edit(ctx, setting, func(text []byte) ([]byte, error) {
						return []byte(strings.ReplaceAll(string(text), old, "https://"+address)), nil
					})
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// RepointNode changes the kubeconfigs on a machine, and sees its kubelet renew its lease through the new endpoint.
func RepointNode(s *cluster.Survey, m *cluster.Machine, mv Move) engine.Step {
	base := engine.Step{
		ID: "kubeconfigs", Title: "Repoint its kubeconfigs", Timeout: s.Timeouts.Ready, Skippable: true, Disrupts: step.KubeletRestart(s, m),
	}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) { return len(mv.References(f)) == 0, nil },
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			address, _, err := destination(ctx, s, mv)
			if err != nil {
				return err
			}
			if err := step.RepointKubeconfigs(ctx, s, m, f, mv.References(f), address); err != nil || !f.KubeletActive || !slices.ContainsFunc(mv.References(f), step.IsKubeletConf) {
				return err
			}
			return step.WaitForKubelet(ctx, s, m, m.Name+" to be Ready", func(ctx context.Context) error { return step.NodeReadiness(ctx, s, m.Name, release.Version{}) })
		})
}

// RestartProxies has every kube-proxy read the new endpoint.
func RestartProxies(s *cluster.Survey) engine.Step {
	return engine.Step{ID: "kube-proxy", Title: "Restart kube-proxy", Timeout: s.Timeouts.Step, Skippable: true, Do: s.API.RestartProxies}
}

// RecordEndpoint ends a move. While kubeadm-config has the old endpoint, a later run goes through all of it again.
func RecordEndpoint(s *cluster.Survey, mv Move) engine.Step {
	return step.EditKubeadmConfig(s, "endpoint", func(ctx context.Context, c kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		address, name, err := destination(ctx, s, mv)
		if err == nil && slices.ContainsFunc(c.SANs, mv.Concerns) {
			text, err = kubeadm.Set(text, renamed(c.SANs, name, mv.Lost), "apiServer", "certSANs")
		}
		if err != nil || c.Endpoint == address {
			return text, err
		}
		engine.Logf(ctx, "controlPlaneEndpoint: %s is now %s", c.Endpoint, address)
		return kubeadm.Set(text, address, "controlPlaneEndpoint")
	})
}
