package describe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/tui/internal/look"
)

// Backup is the report of kwiz backup verify.
func (p Page) Backup(r steps.BackupReport, now time.Time) []string {
	if r.Revision == 0 {
		return look.Paragraphs(p.Findings(r.Findings), []string{p.FindingTotal(r.Findings)})
	}
	taken := r.Time.UTC().Format("2006-01-02 15:04 UTC")
	files := ""
	if len(r.Hosts) > 0 {
		files = look.Count(r.Files, "file") + " of " + strings.Join(r.Hosts, ", ")
	}
	var rows []string
	for _, row := range [][2]string{
		{"cluster", look.Dotted(r.Cluster, r.Kubernetes, r.Endpoint)},
		{"taken", look.Dotted(taken, look.Age(now.Sub(r.Time))+" ago", r.Occasion)},
		{"nodes", strings.Join(r.Nodes, ", ")},
		{"etcd", look.Dotted(fmt.Sprint("revision ", r.Revision), look.Count(r.Keys, "key"))},
		{"files", files},
		{"Secrets", r.Secrets},
	} {
		if row[1] != "" {
			rows = append(rows, p.field(row[0], event.Plain(row[1]))...)
		}
	}
	verdict := p.FindingTotal(r.Findings)
	if !slices.ContainsFunc(r.Findings, event.Finding.Blocks) {
		verdict = "Verified: every hash matches, and the database opens."
	}
	return look.Paragraphs(rows, p.Findings(r.Findings), []string{verdict})
}
