package wizard_test

import (
	"fmt"
	"slices"
	"testing"

	"kwiz/engine/event"
	"kwiz/tui/internal/tuitest"
)

var replaceE1 = request("node replace e1 e4 --address 192.0.2.44")

func TestTheReviewShowsMembersAndEdits(t *testing.T) {
	c := newCluster()
	c.preview = tuitest.Replacement
	open(t, c, replaceE1, func(v *session) {
		v.Golden("review-members")
		v.Resize(60, 20)
		v.Golden("review-members-narrow")
		v.Resize(160, 24)
		v.Golden("review-members-wide")
	})
}

func TestSevenMembersWithLongNamesFit(t *testing.T) {
	var members []event.Member
	for i := range 8 {
		members = append(members, event.Member{Name: fmt.Sprintf("etcd-main-%02d.frankfurt.prod.example.com", i+1), Version: "v3.5.21", Healthy: i != 4})
	}
	before, after := slices.Clone(members[:7]), members[1:]
	before[0].Leader, after[0].Leader = true, true
	before = append(before, event.Member{Name: "https://192.0.2.44:2380", Learner: true})
	c := newCluster()
	c.findings = tuitest.Findings[:1]
	c.preview.Members = &event.Membership{Before: event.Quorum{Members: before, Survives: 2}, After: event.Quorum{Members: after, Survives: 2}}
	open(t, c, replaceE1, func(v *session) { v.Golden("review-members-seven") })
}

func TestMembersThatDoNotAnswerAreNotNew(t *testing.T) {
	c := newCluster()
	c.preview.Members = &event.Membership{Before: event.Quorum{Survives: -1}, After: tuitest.Replacement.Members.After}
	open(t, c, request("etcd restore prod.db"), func(v *session) {
		v.Shows("no quorum", "unknown", "fault tolerance: 1")
		v.Lacks("new voter")
	})
}

func TestAStaleMemberIsRemovedByTypingItsID(t *testing.T) {
	c := newCluster()
	c.preview = tuitest.Replacement
	c.findings = []event.Finding{{ID: "stale-member", Severity: event.Block, Object: "e9", Message: "It has never started."}}
	open(t, c, replaceE1, func(v *session) {
		v.Shows("[ ] stale-member", "fault tolerance: 0")
		v.Press("stale-member", "enter", "enter")
		wantStarted(t, c)
		v.Press("e1", "enter")
		v.ends(event.Done)
	})
	wantStarted(t, c, "kwiz node replace e1 e4 --address 192.0.2.44 --allow stale-member --yes")
}

func TestEscapesInAPreviewNeverReachTheScreen(t *testing.T) {
	const evil = tuitest.Hostile
	c := newCluster()
	c.preview = event.Preview{
		Members: &event.Membership{Before: event.Quorum{Members: []event.Member{{Name: evil, Version: evil}}}, After: tuitest.Replacement.Members.After},
		Edits:   []event.Edit{{File: evil, Diff: []string{"+" + evil, "\x1b[2J", ""}}},
	}
	open(t, c, replaceE1, func(v *session) {
		v.Shows("- evil", "+ │ evil")
		v.Sound()
	})
}
