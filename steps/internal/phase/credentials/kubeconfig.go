package credentials

import (
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/pki"
)

// kubeconfig takes the cluster's users out of a kubeconfig, with their contexts. One without other users is deleted.
func (j judge) kubeconfig(name string, text []byte) Verdict {
	config, err := clientcmd.Load(text)
	if err != nil {
		return Verdict{}
	}
	var ours []string
	for user := range config.AuthInfos {
		if v := j.user(name, config, user); v.Stays != "" {
			return v
		} else if v.Delete {
			ours = append(ours, user)
		}
	}
	if len(ours) == 0 {
		return Verdict{}
	}
	if len(ours) == len(config.AuthInfos) {
		return Verdict{Delete: true}
	}
	maps.DeleteFunc(config.AuthInfos, func(user string, _ *clientcmdapi.AuthInfo) bool {
		return slices.Contains(ours, user)
	})
	maps.DeleteFunc(config.Contexts, func(_ string, c *clientcmdapi.Context) bool {
		return slices.Contains(ours, c.AuthInfo)
	})
	if config.Contexts[config.CurrentContext] == nil {
		config.CurrentContext = ""
	}
	rest, err := clientcmd.Write(*config)
	if err != nil {
		return Verdict{Stays: mixed}
	}
	return Verdict{Rewrite: rest}
}

// user knows a certificate by its CA, and a token or a password by the clusters that it is used with.
func (j judge) user(name string, config *clientcmdapi.Config, user string) Verdict {
	var here, elsewhere bool
	for _, context := range config.Contexts {
		if server := config.Clusters[context.Cluster]; server != nil && context.AuthInfo == user {
			isOurs := j.isOurs(server)
			here, elsewhere = here || isOurs, elsewhere || !isOurs
		}
	}
	login := config.AuthInfos[user]
	if certificate, err := pki.Parse(login.ClientCertificateData); err == nil {
		switch issuer := j.ring.Issuer(certificate); {
		case issuer.CA() == nil:
			return Verdict{}
		case issuer.CanSign() || here && !elsewhere || isWithin(name, j.OwnDirs):
			return Verdict{Delete: true}
		}
		return Verdict{Stays: externalCA}
	}
	switch hasSecret := login.Token != "" || login.Password != "" || login.AuthProvider != nil; {
	case !hasSecret || !here:
		return Verdict{}
	case elsewhere:
		return Verdict{Stays: mixed}
	}
	return Verdict{Delete: true}
}

// isOurs goes by the CA. An external one may serve other clusters too, so then the address must match as well.
func (j judge) isOurs(server *clientcmdapi.Cluster) bool {
	isAPI := func(name string) bool { return slices.Contains(j.Servers, name) }
	atOurAddress := slices.ContainsFunc(etcdconf.Hosts(server.Server), isAPI)
	trusted := pki.Certificates(slices.Concat(server.CertificateAuthorityData, j.files[server.CertificateAuthority]))
	if trusted == nil {
		return atOurAddress
	}
	return slices.ContainsFunc(j.ring, func(a pki.Authority) bool {
		return slices.ContainsFunc(trusted, a.CA().Equal) && (a.CanSign() || atOurAddress)
	})
}
