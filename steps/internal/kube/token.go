package kube

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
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
