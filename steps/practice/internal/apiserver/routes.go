package apiserver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// Handler serves the API.
func (c *Cluster) Handler() http.Handler {
	const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /readyz":                 always(success),
		"GET /api/v1/nodes":           c.listNodes,
		"GET /api/v1/nodes/{name}":    get("nodes", c.nodes),
		"PATCH /api/v1/nodes/{name}":  c.patchNode,
		"DELETE /api/v1/nodes/{name}": remove("nodes", c.nodes),
		"GET /api/v1/pods":            c.listPods,

		"DELETE /api/v1/namespaces/{namespace}/pods/{name}":        c.deletePod,
		"POST /api/v1/namespaces/{namespace}/pods/{name}/eviction": c.evictPod,
		"GET /api/v1/namespaces/{namespace}/configmaps/{name}":     c.getConfigMap,
		"GET /api/v1/namespaces/{namespace}/configmaps":            c.listConfigMaps,
		"PUT /api/v1/namespaces/{namespace}/configmaps/{name}":     c.putConfigMap,
		"POST /api/v1/namespaces/{namespace}/configmaps":           c.putConfigMap,
		"DELETE /api/v1/namespaces/{namespace}/configmaps/{name}":  c.deleteConfigMap,
		"DELETE /api/v1/namespaces/kube-system/pods":               c.restartProxies,
		"POST /api/v1/namespaces/kube-system/secrets":              c.createSecret,
		"GET /api/v1/namespaces/kube-system/secrets/{name}":        get("secrets", c.secrets),
		"DELETE /api/v1/namespaces/kube-system/secrets/{name}":     remove("secrets", c.secrets),

		"GET /apis/apps/v1/namespaces/default/replicasets/{name}": c.getReplicaSet,
		"PATCH /api/v1/namespaces/{namespace}/pods/{name}":        c.patchPod,
		"GET /api/v1/namespaces/default/pods":                     c.listPods,

		"GET " + leases + "/{name}":                  get("leases", c.leases),
		"GET " + leases + "/kube-controller-manager": c.leaderLease,
		"GET " + leases + "/kube-scheduler":          c.leaderLease,
		"PUT " + leases + "/{name}":                  c.writeLease,
		"POST " + leases:                             c.writeLease,
		"DELETE " + leases + "/{name}":               remove("leases", c.leases),

		"GET /apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{name}": c.getHeartbeat,
		"GET /apis/storage.k8s.io/v1/volumeattachments":                             c.listAttachments,
		"GET /api/v1/persistentvolumes":                                             c.listVolumes,
		"GET /api/v1/persistentvolumes/{name}":                                      getVolume,
		"GET /api/v1/namespaces":                                                    always(new(corev1.NamespaceList)),

		"GET /apis/apps/v1/namespaces/kube-system/{resource}/{name}":   c.getAddon,
		"PUT /apis/apps/v1/namespaces/kube-system/{resource}/{name}":   c.changeAddon,
		"PATCH /apis/apps/v1/namespaces/kube-system/{resource}/{name}": c.changeAddon,
		"GET /api/v1/namespaces/kube-system/pods":                      c.listSystemPods,

		"POST /api/v1/namespaces/kube-system/pods":           c.createPod,
		"GET /api/v1/namespaces/{namespace}/pods/{name}":     c.getPod,
		"GET /api/v1/namespaces/kube-system/events":          c.listPodEvents,
		"GET /api/v1/namespaces/default/services/kubernetes": always(apiService),
		"GET /api/v1/nodes/{name}/proxy/healthz":             c.kubeletHealth,

		"POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews": c.reviewAccess,

		"GET /apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases": c.listHeartbeats,

		"GET /api/v1/configmaps":             c.listAllConfigMaps,
		"GET /api/v1/services":               always(new(corev1.ServiceList)),
		"GET /api/v1/persistentvolumeclaims": always(new(corev1.PersistentVolumeClaimList)),
		"GET /api/v1/secrets":                always(new(corev1.SecretList)),
		"GET /apis/apps/v1/daemonsets":       always(new(appsv1.DaemonSetList)),
		"GET /apis/apps/v1/deployments":      c.listDeployments,
		"GET /apis/apps/v1/statefulsets":     always(new(appsv1.StatefulSetList)),
		"GET /apis/batch/v1/cronjobs":        always(new(batchv1.CronJobList)),

		"GET /api/v1/namespaces/default/events": always(new(corev1.EventList)),

		"GET /apis/policy/v1/poddisruptionbudgets": c.listPDBs,
		"GET /apis/batch/v1/jobs":                  c.listJobs,

		"GET /apis/admissionregistration.k8s.io/v1/{resource}": c.listWebhooks,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			c.admit(r)
			answer := func() runtime.Object {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.reconcile()
				defer c.reconcile()
				return handle(r).DeepCopyObject()
			}
			if node, asked := asksForMirrorPods(r); asked {
				respond(w, &corev1.PodList{Items: c.mirrorPods(node)})
			} else if r.URL.Query().Has("watch") {
				c.watch(w, r, answer)
			} else {
				respond(w, versioned(answer()))
			}
		})
	}
	mux.HandleFunc("GET /api/v1/nodes/{name}/proxy/pods", func(w http.ResponseWriter, r *http.Request) {
		respond(w, &corev1.PodList{Items: c.staticPods(r.PathValue("name"))})
	})
	mux.HandleFunc("GET /metrics", c.metrics)
	return mux
}

func asksForMirrorPods(r *http.Request) (node string, asked bool) {
	node, asked = strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "spec.nodeName=")
	return node, asked && r.URL.Path == "/api/v1/namespaces/kube-system/pods" && !r.URL.Query().Has("labelSelector")
}

// SetEndpointWatches sets how many clients watch EndpointSlices at each API server.
func (c *Cluster) SetEndpointWatches(count int) { c.endpointWatches.Store(int64(count)) }

func (c *Cluster) metrics(w http.ResponseWriter, _ *http.Request) {
	const deprecated = `group="",removed_release="",resource="endpoints",subresource="",version="v1"`
	_, _ = fmt.Fprintln(w, "apiserver_requested_deprecated_apis{"+deprecated+"} 1")
	const watches = `resource="endpointslices",scope="cluster",verb="WATCH"`
	_, _ = fmt.Fprintln(w, "apiserver_longrunning_requests{"+watches+"}", 1+c.endpointWatches.Load())
}

// A handler runs under the cluster's lock.
type handler func(*http.Request) runtime.Object

func get[T runtime.Object](resource string, byName map[string]T) handler {
	return func(r *http.Request) runtime.Object {
		if object, found := byName[r.PathValue("name")]; found {
			return object
		}
		return notFound(resource, r)
	}
}

func remove[T runtime.Object](resource string, byName map[string]T) handler {
	return func(r *http.Request) runtime.Object {
		if _, found := byName[r.PathValue("name")]; !found {
			return notFound(resource, r)
		}
		delete(byName, r.PathValue("name"))
		return success
	}
}

// always is the handler of a route whose answer never changes.
func always(answer runtime.Object) handler {
	return func(*http.Request) runtime.Object { return answer }
}

var success = &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusOK}

func respond(w http.ResponseWriter, answer runtime.Object) {
	w.Header().Set("Content-Type", "application/json")
	if status, is := answer.(*metav1.Status); is {
		w.WriteHeader(int(status.Code))
	}
	_ = json.NewEncoder(w).Encode(withKind(answer))
}

func withKind(object runtime.Object) runtime.Object {
	if kinds, _, err := scheme.Scheme.ObjectKinds(object); err == nil {
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
	}
	return object
}

func decode(r *http.Request, into runtime.Object) error {
	body, _ := io.ReadAll(r.Body)
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, into)
	return err
}

func notFound(resource string, r *http.Request) runtime.Object {
	return &apierrors.NewNotFound(corev1.Resource(resource), r.PathValue("name")).ErrStatus
}

func badRequest(err error) runtime.Object { return &apierrors.NewBadRequest(err.Error()).ErrStatus }
