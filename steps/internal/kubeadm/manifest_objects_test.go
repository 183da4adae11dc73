package kubeadm

import (
	"fmt"
	"testing"
)

func TestObjectsAreFoundAfterThePatchesLines(t *testing.T) {
	const output = "[patches] Reading patches from path \"/p\"\n---apiVersion: apps/v1\nkind: Deployment\n---\nkind: Service\n"
	const want = `["apiVersion: apps/v1\nkind: Deployment\n" "kind: Service\n"]`
	if got := fmt.Sprintf("%q", Objects([]byte(output))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
