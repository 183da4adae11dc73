package etcdconf

import (
	"strings"
	"testing"
)

func TestVariablesForALaterMinor(t *testing.T) {
	const (
		kept         = "ETCD_NAME=etcd1\n# ETCD_ENABLE_V2=true\n"
		experimental = "ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK=True\nETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=5s\n"
		unknown      = "ETCD_EXPERIMENTAL_ENABLE_LEASE_CHECKPOINT=true\n"
		old          = kept + "ETCD_ENABLE_V2=true\n" + experimental + unknown
	)
	setup := read(inEnvironment(old))
	for minor, want := range map[int]string{
		5: old,
		6: kept + experimental + unknown,
		7: kept + unknown + "ETCD_FEATURE_GATES=InitialCorruptCheck=true\nETCD_WATCH_PROGRESS_NOTIFY_INTERVAL=5s\n",
	} {
		next, _ := setup.For(minor)
		equal(t, "the file", next.Files[len(next.Files)-1].Text, want)
		_, got := next.Start()
		_, reread := read(inEnvironment(want)).Start()
		equal(t, "the variables", strings.Join(got, " "), strings.Join(reread, " "))
	}
	equal(t, "the original", setup.Get(EnableV2), "true")
}
