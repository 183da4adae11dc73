package ops_test

import (
	"errors"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/phase/verify"
)

// verifying judges w1, which fails a test, by what cp1 and w2 make of it: "passes", "fails", or "" for not run.
func verifying(test verify.Test, cp1, w2 string) question {
	outcomes := map[string]verify.Results{"passes": {test: nil}, "fails": {test: errors.New("no answer")}}
	return func(*world) finding.List {
		return verify.Judge("w1", outcomes["fails"], map[string]verify.Results{"cp1": outcomes[cp1], "w2": outcomes[w2]})
	}
}

func permitting(problem error, denied ...string) question {
	return func(w *world) finding.List { return check.Permissions(w.Facts, denied, problem) }
}

var verifyStories = []story{
	{"the others pass", 1, nil, verifying(verify.Resolves, "passes", "passes"), "verify-failed w1"},
	{"one other passes", 1, nil, verifying(verify.ReachesService, "fails", "passes"), "verify-failed w1"},
	{"the others fail too", 1, nil, verifying(verify.Resolves, "fails", ""), "cluster-fails? w1"},
	{"no node starts the pod", 1, nil, verifying(verify.StartsPod, "fails", "fails"), "cluster-fails? w1"},
	{"the only node starts no pod", 1, nil, verifying(verify.StartsPod, "", ""), "verify-failed w1"},
	{"the only node has no DNS", 1, nil, verifying(verify.Resolves, "", ""), "not-verified? w1"},
	{"all is permitted", 1, nil, permitting(nil), ""},
	{"something is not", 1, nil, permitting(nil, "patch nodes"), "forbidden prod"},
	{"the API does not say", 1, nil, permitting(errDown), "not-rehearsed? prod"},
}
