package bench

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"kwiz/testdata/lab/probe"
)

type results struct {
	comparisons []comparison
	startup     []time.Duration
	tables      []string
}

// comparison holds every run of one operation.
type comparison struct {
	name          string
	probed        bool
	kwiz, runbook []probe.Report
}

const tableHead = `Times are medians, on %d cores. The last four columns give the worst run, as kwiz / runbook.

| Operation | Runs | kwiz | Runbook | Ratio | Longest outage | Longest of one API server | Fewest ready | Failed requests |
|---|--:|--:|--:|--:|--:|--:|--:|--:|
`

func (r results) markdown() string {
	var text strings.Builder
	if len(r.startup) > 0 {
		fmt.Fprintf(&text, "`kwiz version` on a terminal that answers no queries: median %d ms, worst %d ms, of %d runs.\n\n",
			median(r.startup).Milliseconds(), slices.Max(r.startup).Milliseconds(), len(r.startup))
	}
	if len(r.comparisons) > 0 {
		fmt.Fprintf(&text, tableHead, runtime.NumCPU())
	}
	for _, c := range r.comparisons {
		k, b := summarize(c.kwiz), summarize(c.runbook)
		harm := "– | – | – | –"
		if c.probed {
			harm = fmt.Sprintf("%.1f s / %.1f s | %.1f s / %.1f s | %d / %d | %d / %d",
				k.outage, b.outage, k.serverOutage, b.serverOutage, k.fewestReady, b.fewestReady, k.failed, b.failed)
		}
		fmt.Fprintf(&text, "| %s | %d | %.1f s | %.1f s | %.2f× | %s |\n", c.name, len(c.kwiz), k.seconds, b.seconds, k.seconds/b.seconds, harm)
	}
	return text.String() + "\n" + strings.Join(r.tables, "\n")
}

type summary struct {
	seconds, outage, serverOutage float64
	fewestReady, failed           int
}

func summarize(reports []probe.Report) summary {
	s := summary{fewestReady: reports[0].FewestReady}
	var times []time.Duration
	for _, r := range reports {
		times = append(times, r.Elapsed)
		s.outage = max(s.outage, r.Outage.Seconds())
		s.serverOutage = max(s.serverOutage, r.WorstServerOutage().Seconds())
		s.failed = max(s.failed, r.Traffic.Failures())
		s.fewestReady = min(s.fewestReady, r.FewestReady)
	}
	s.seconds = median(times).Seconds()
	return s
}

// median expects an odd number of times.
func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
