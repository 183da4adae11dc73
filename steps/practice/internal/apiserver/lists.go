package apiserver

import (
	"net/http"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func (c *Cluster) listHeartbeats(r *http.Request) runtime.Object {
	list := new(coordinationv1.LeaseList)
	for name := range c.nodes {
		r.SetPathValue("name", name)
		lease := c.getHeartbeat(r).(*coordinationv1.Lease)
		lease.Name = name
		list.Items = append(list.Items, *lease)
	}
	return list
}

func (c *Cluster) listAllConfigMaps(*http.Request) runtime.Object {
	list := new(corev1.ConfigMapList)
	for s, value := range c.settings {
		list.Items = append(list.Items, configMap(s, value))
	}
	return list
}
