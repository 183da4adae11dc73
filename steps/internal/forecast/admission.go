package forecast

import (
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// servedWebhook must admit new pods, and is itself served by pods that were ready before the drain.
type servedWebhook struct {
	kube.Webhook
	pods []*pod
}

func (s *simulation) findServedWebhooks() {
	for _, w := range s.Webhooks {
		if w.Backends == nil {
			continue
		}
		serves := func(p *pod) bool { return p.Ready && p.on != nil && w.Backends.Has(p.Pod) }
		if pods := lists.Filter(s.inNamespace[w.Backends.Namespace], serves); len(pods) > 0 {
			s.served = append(s.served, servedWebhook{w, pods})
		}
	}
}

// whyNotCreated says why the pod's replacement cannot be created as things stand. Its Cause is empty if it can.
func (s *simulation) whyNotCreated(p *pod) Trouble {
	if objection := s.Replacements[p.Owner]; objection.Firm {
		return Trouble{Cause: NotReplaced, Why: "a dry run of the replacement pod was refused: " + objection.Message}
	}
	if before := s.predecessor(p); before != nil {
		return Trouble{Cause: InOrder, Why: "the StatefulSet replaces the pod only when " + before.Name + " is ready"}
	}
	return Trouble{}
}

// racesItsWebhook names a webhook that has no other pod than this one, and that must admit this one's replacement.
// The replacement is usually created before the pod has stopped. If not, the webhook never comes back.
func (s *simulation) racesItsWebhook(p *pod) string {
	for _, w := range s.served {
		if len(w.pods) == 1 && w.pods[0] == p && w.Sees(p.Labels, s.Namespaces[p.Namespace]) {
			return w.Name
		}
	}
	return ""
}
