package apiserver

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func (c *Cluster) createSecret(r *http.Request) runtime.Object {
	secret := new(corev1.Secret)
	if err := decode(r, secret); err != nil {
		return badRequest(err)
	}
	c.secrets[secret.Name] = secret
	return secret
}

// AcceptsToken reports whether a bootstrap token exists with this ID and secret.
func (c *Cluster) AcceptsToken(id, secret string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	token := c.secrets["bootstrap-token-"+id]
	return token != nil && token.StringData["token-secret"] == secret
}
