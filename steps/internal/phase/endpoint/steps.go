package endpoint

import (
	"cmp"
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
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Stages makes the move. The servers are the control planes that stay, and the nodes have kubeconfigs to change.
func (mv Move) Stages(s *cluster.Survey, servers, nodes []*cluster.Machine, restartKubeProxy bool) []op.Stage {
	first, last := servers[0], servers[len(servers)-1]
	before := func(m *cluster.Machine) (steps []engine.Step) {
		if m == first {
			steps = append(steps, reach(s, m, mv))
		}
		steps = append(steps, mv.AddSAN(s, m))
		if m == last {
			steps = append(steps, announce(s, m, mv))
		}
		return steps
	}
	move := func(m *cluster.Machine) engine.Step { return repoint(s, m, mv) }
	after := func(m *cluster.Machine) (steps []engine.Step) {
		if m == first && restartKubeProxy {
			steps = append(steps, RestartKubeProxy(s))
		}
		lost := cmp.Or(strings.Join(mv.Lost, ", "), "of the old endpoint")
		steps = append(steps, reissue(s, m, mv, "Remove SAN "+lost, mv.Lost))
		if m == last {
			steps = append(steps, record(s, mv))
		}
		return steps
	}
	return []op.Stage{
		op.PerHost("endpoint", "Prepare the new endpoint", op.InTurn, servers, before),
		op.Each("repoint", "Switch nodes' endpoint", op.Together, nodes, move),
		op.PerHost("endpoint-moved", "Record the new endpoint", op.InTurn, servers, after),
	}
}

// AddSAN has the machine's API server answer to the new endpoint's name.
func (mv Move) AddSAN(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return reissue(s, m, mv, "Add the endpoint's SAN", nil)
}

// RestartKubeProxy has kube-proxy read its kubeconfig again. Its rules stay in place meanwhile.
func RestartKubeProxy(s *cluster.Survey) engine.Step {
	return engine.Step{
		ID: "kube-proxy", Title: "Restart kube-proxy", Timeout: s.Timeouts.Step, Skippable: true,
		Do: s.API.RestartProxies,
	}
}

// destination is the HOST:PORT that a move leads to, and the host in that.
func destination(ctx context.Context, s *cluster.Survey, mv Move) (address, name string, _ error) {
	if address = mv.To; address == "" {
		f, err := s.Host(mv.NewHost).ProbeState(ctx)
		if err != nil {
			return "", "", err
		}
		address = s.Server(mv.NewHost, f).Address
	}
	name, _, err := net.SplitHostPort(address)
	return address, name, err
}

// reach refuses unless the machine finds one of this cluster's API servers ready at the new endpoint.
func reach(s *cluster.Survey, m *cluster.Machine, mv Move) engine.Step {
	return engine.Step{
		ID: "reach", Title: "Test the new endpoint", Timeout: s.Timeouts.Step, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			address, _, err := destination(ctx, s, mv)
			if err != nil {
				return err
			}
			limited, cancel := context.WithTimeout(ctx, 3*s.Timeouts.Request)
			defer cancel()
			server := kube.Server{Name: m.Name, Address: address, Dial: s.Host(m).Dial}
			ready := func(ctx context.Context) error { return engine.Retryable(s.API.Ready(ctx, server)) }
			if err = engine.Await(limited, "an API server at "+address, ready); err != nil && ctx.Err() == nil {
				fix := "Point " + address + " at the remaining control planes, or set --endpoint to another address."
				return engine.WithFix(engine.Refuse("%v", err), fix)
			}
			return err
		},
	}
}

// renamed is a list of SANs with a name added, and the lost ones taken out.
func renamed(names []string, name string, lost []string) []string {
	if names = lists.Without(names, lost...); !slices.Contains(names, name) {
		names = append(names, name)
	}
	return names
}

// reissue adds the new endpoint to the certificate of an API server that is reached there, and takes the lost names
// out. It keeps the key, and the API server reloads the file by itself.
func reissue(s *cluster.Survey, m *cluster.Machine, mv Move, title string, lost []string) engine.Step {
	var file string
	var signed []byte
	return step.OnHost(s, m, engine.Step{ID: "sans", Title: title, Timeout: s.Timeouts.Step},
		func(ctx context.Context, f *host.State) (bool, error) {
			_, name, err := destination(ctx, s, mv)
			if err != nil {
				return false, err
			}
			file = f.StaticPod(kubeadm.APIServer).Flag("tls-cert-file")
			ca, key := path.Join(s.Facts.Kubeadm.CertsDir, "ca.crt"), path.Join(s.Facts.Kubeadm.CertsDir, "ca.key")
			files, err := s.Host(m).Read(ctx, file, ca, key)
			if err != nil {
				return false, err
			}
			old, err := pki.Parse(files[file])
			if err != nil {
				return false, err
			}
			// An endpoint that is one control plane's own address leads to no other.
			covered := old.VerifyHostname(name) == nil || mv.NewHost != nil && mv.NewHost != m
			authority, canSign := pki.FindAuthority(files[ca], old, [][]byte{files[key]})
			hasLost := slices.ContainsFunc(pki.Names(old), func(n string) bool { return slices.Contains(lost, n) })
			switch {
			case covered && (!canSign || !hasLost):
				return true, nil
			case !canSign:
				refusal := engine.Refuse(
					"%s does not have the SAN %s, and there is no %s to sign a new certificate with", file, name, key)
				return false, engine.WithFix(refusal,
					"Ask your CA to reissue the API server's certificate with that SAN.")
			}
			signed, err = authority.Rename(old, renamed(pki.Names(old), name, lost))
			return false, err
		},
		func(ctx context.Context, h host.Host, _ *host.State) error { return h.Replace(ctx, file, signed) })
}

// announce changes what joining nodes and kube-proxy are told, once the endpoint's certificate names it.
func announce(s *cluster.Survey, m *cluster.Machine, mv Move) engine.Step {
	return engine.Step{
		ID: "announce", Title: "Update cluster-info and kube-proxy", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			address, _, err := destination(ctx, s, mv)
			if err != nil {
				return err
			}
			server := kube.Server{Address: address, Dial: s.Host(m).Dial}
			certified := func(ctx context.Context) error { return s.API.Certified(ctx, server) }
			if err := engine.Await(ctx, address+" to serve its new certificate", certified); err != nil {
				return err
			}
			for _, setting := range []kube.Setting{kube.ClusterInfo, kube.ProxyConfig} {
				text, err := s.API.ReadIfAny(ctx, setting)
				if old := kube.ServerIn(text); err == nil && mv.concerns(old) {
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

// repoint changes the kubeconfigs on a machine, and sees its kubelet renew its lease through the new endpoint.
func repoint(s *cluster.Survey, m *cluster.Machine, mv Move) engine.Step {
	base := engine.Step{
		ID: "kubeconfigs", Title: "Update kubeconfigs", Timeout: s.Timeouts.Ready, Skippable: true,
		Disrupts: step.KubeletRestart(s, m),
	}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.State) (bool, error) { return len(mv.among(f.References)) == 0, nil },
		func(ctx context.Context, _ host.Host, f *host.State) error {
			address, _, err := destination(ctx, s, mv)
			if err != nil {
				return err
			}
			references := mv.among(f.References)
			restartsKubelet := f.KubeletActive && slices.ContainsFunc(references, step.IsKubeletConf)
			if err := step.RepointKubeconfigs(ctx, s, m, f, references, address); err != nil || !restartsKubelet {
				return err
			}
			ready := func(ctx context.Context) error { return step.NodeReadiness(ctx, s, m.Name, release.Version{}) }
			return step.WaitForKubelet(ctx, s, m, m.Name+" to be Ready", ready)
		})
}

// record ends a move. While kubeadm-config has the old endpoint, a later run goes through all of it again.
func record(s *cluster.Survey, mv Move) engine.Step {
	edit := func(ctx context.Context, c kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		address, name, err := destination(ctx, s, mv)
		if err == nil && slices.ContainsFunc(c.SANs, mv.concerns) {
			text, err = kubeadm.Set(text, renamed(c.SANs, name, mv.Lost), "apiServer", "certSANs")
		}
		if err != nil || c.Endpoint == address {
			return text, err
		}
		engine.Logf(ctx, "controlPlaneEndpoint: %s is now %s", c.Endpoint, address)
		return kubeadm.Set(text, address, "controlPlaneEndpoint")
	}
	return step.EditKubeadmConfig(s, "endpoint", edit)
}
