package probe

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"kwiz/testdata/lab"
)

// Unseen is FewestReady when web could never be read.
const Unseen = -1

// Report is what the probe saw during one operation.
type Report struct {
	Elapsed       time.Duration
	Outage        time.Duration // the longest time in which no API server took a write
	OutageEnded   time.Time
	ServerOutages map[lab.Host]time.Duration // the same for each server
	FewestReady   int                        // of web's replicas
	Traffic       lab.Traffic
}

// WorstServerOutage is the longest time in which some one API server took no write.
func (r Report) WorstServerOutage() time.Duration {
	var worst time.Duration
	for _, outage := range r.ServerOutages {
		worst = max(worst, outage)
	}
	return worst
}

func (r Report) String() string {
	var servers []string
	for _, h := range slices.Sorted(maps.Keys(r.ServerOutages)) {
		servers = append(servers, fmt.Sprintf("%s %.1f s", h, r.ServerOutages[h].Seconds()))
	}
	web := fmt.Sprintf("fewest web replicas ready %d", r.FewestReady)
	if len(r.Traffic.Answered)+len(r.Traffic.Failed) > 0 {
		web += "; " + r.Traffic.String()
	}
	if r.FewestReady == Unseen {
		web = "web not seen"
	}
	return fmt.Sprintf("took %.1f s; longest outage %.1f s, until %s (%s); %s",
		r.Elapsed.Seconds(), r.Outage.Seconds(), r.OutageEnded.UTC().Format(time.TimeOnly), strings.Join(servers, ", "), web)
}
