package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"kwiz/engine"
	"kwiz/steps/internal/lists"
)

// Token is a bootstrap token, ID.SECRET.
type Token string

// NewToken generates a token. It is not valid until CreateToken stores it.
func NewToken() (Token, error) {
	token, err := tokenutil.GenerateBootstrapToken()
	return Token(token), err
}

// ID is the token's public part.
func (t Token) ID() string { id, _, _ := strings.Cut(string(t), "."); return id }

// Secret is the token's secret part.
func (t Token) Secret() string { _, secret, _ := strings.Cut(string(t), "."); return secret }

// CreateToken lets a node join with t, until it expires.
func (c *Client) CreateToken(ctx context.Context, t Token, node string, expires time.Time) error {
	_, err := c.api.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: tokenutil.BootstrapTokenSecretName(t.ID())},
		Type:       tokenapi.SecretTypeBootstrapToken,
		StringData: map[string]string{
			tokenapi.BootstrapTokenIDKey:               t.ID(),
			tokenapi.BootstrapTokenSecretKey:           t.Secret(),
			tokenapi.BootstrapTokenDescriptionKey:      "kwiz: to join " + node,
			tokenapi.BootstrapTokenExpirationKey:       expires.UTC().Format(time.RFC3339),
			tokenapi.BootstrapTokenUsageAuthentication: "true",
			tokenapi.BootstrapTokenExtraGroupsKey:      "system:bootstrappers:kubeadm:default-node-token",
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) { // a server took it, and failed before it could say so
		return nil
	}
	return classify(err)
}

// DeleteToken deletes a token, if it exists.
func (c *Client) DeleteToken(ctx context.Context, id string) error {
	name := tokenutil.BootstrapTokenSecretName(id)
	return ignoreNotFound(c.api.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{}))
}

// HasToken reports whether a token exists.
func (c *Client) HasToken(ctx context.Context, id string) (bool, error) {
	name := tokenutil.BootstrapTokenSecretName(id)
	_, err := c.api.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	return err == nil, ignoreNotFound(err)
}

// Discovery is a kubeconfig with which kubeadm finds the cluster. With the token in it, kubeadm makes no anonymous
// request, which a cluster may refuse.
func Discovery(server string, ca []byte, t Token) ([]byte, error) {
	const name = "kubernetes"
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: string(t)}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// The permissions of a bootstrap token.
const (
	requestCertificate = "create certificatesigningrequests.certificates.k8s.io"
	autoApproval       = requestCertificate + "/nodeclient"
)

// TryToken does at the server what a join will do there with the token: by the same name, and on a new connection.
// autoApproved tells whether the controller manager will approve the kubelet's client certificate.
func (c *Client) TryToken(ctx context.Context, s Server, t Token) (autoApproved bool, _ error) {
	config := c.servers.tls.Clone()
	config.Certificates = nil
	config.ServerName, _, _ = net.SplitHostPort(s.Address)
	servers := newFailover(nil, config, c.servers.timeout)
	direct := servers.route(s)
	defer direct.transport.CloseIdleConnections()
	api, err := kubernetes.NewForConfig(&rest.Config{
		Host: "https://" + s.Address, Transport: direct.transport, BearerToken: string(t), UserAgent: "kwiz",
	})
	if err != nil {
		return false, err
	}
	joiner := &Client{api: api, servers: servers}
	for _, setting := range []Setting{KubeadmConfig, KubeletConfig} {
		if _, err := joiner.Read(ctx, setting); apierrors.IsUnauthorized(err) {
			return false, engine.Retryable(ErrTokenRefused) // the server may not have seen the token yet
		} else if err != nil {
			return false, err
		}
	}
	denied, err := joiner.Denied(ctx, "get nodes", requestCertificate, autoApproval)
	if needed := lists.Without(denied, autoApproval); len(needed) > 0 {
		return false, fmt.Errorf("%w %s", ErrTokenForbidden, strings.Join(needed, ", "))
	}
	return len(denied) == 0, err
}

// The errors of TryToken, besides the network's and the API's own.
var (
	ErrTokenRefused   = errors.New("the API server does not accept a bootstrap token")
	ErrTokenForbidden = errors.New("a bootstrap token is not permitted to")
)

// IsForbidden reports whether the API has refused a request for lack of a permission.
func IsForbidden(err error) bool {
	return apierrors.IsForbidden(err) || errors.Is(err, ErrTokenForbidden)
}
