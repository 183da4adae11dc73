package probe

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"kwiz/testdata/lab"
)

// Ledger is the writes that the API has acknowledged. Each has made a ConfigMap in web's visitors' namespace.
type Ledger struct {
	Acknowledged []string // names
	LongestGap   time.Duration
}

// KeepLedger writes five times a second for as long as run takes, and goes to the next server when one fails.
func KeepLedger(ctx context.Context, l *lab.Lab, servers []lab.Host, run func()) (Ledger, error) {
	api, err := newClient(l)
	if err != nil {
		return Ledger{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	result := make(chan Ledger, 1)
	go func() {
		var ledger Ledger
		for at, last := 0, time.Now(); ctx.Err() == nil; time.Sleep(interval) {
			name := "ledger-" + strings.ToLower(rand.Text())
			err := api.call(ctx, servers[at%len(servers)], http.MethodPost, "/api/v1/namespaces/probe/configmaps",
				fmt.Sprintf(`{"metadata":{"name":%q}}`, name), &struct{}{})
			if ledger.LongestGap = max(ledger.LongestGap, time.Since(last)); err == nil {
				ledger.Acknowledged, last = append(ledger.Acknowledged, name), time.Now()
			} else {
				at++
			}
		}
		result <- ledger
	}()
	run()
	stop()
	return <-result, nil
}

// Lost lists the acknowledged writes that the cluster does not have.
func (ledger Ledger) Lost(ctx context.Context, l *lab.Lab) ([]string, error) {
	names, err := l.Kubectl(ctx, "get", "configmaps", "--namespace=probe", "--output=jsonpath={.items[*].metadata.name}")
	stored := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		stored[name] = true
	}
	return slices.DeleteFunc(slices.Clone(ledger.Acknowledged), func(name string) bool { return stored[name] }), err
}
