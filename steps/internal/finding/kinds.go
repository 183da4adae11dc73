// Package finding has every kind of finding, and the list that checks collect them in.
package finding

import (
	"cmp"
	"strings"
)

// Kind is a kind of finding. Its ID is stable: scripts name it in --allow.
//
// Fix is only something to do, in the imperative, and is empty if there is nothing. The wizard parses it:
// commands, and flags of other programs, are in backticks; a flag of the operation itself is written as
// "pass --switch", "set --flag" or "leave out --flag"; and --allow is "override this finding".
// <host> stands for the finding's object, if that is one host.
type Kind struct {
	ID     string
	Weight Weight
	Fix    string
}

// On fills in the host that the fix names. Without a host, the fix says NAME.
func (k Kind) On(host string) Kind {
	k.Fix = strings.ReplaceAll(k.Fix, "<host>", cmp.Or(host, "NAME"))
	return k
}

// Weight says how a kind of finding bears on a run.
type Weight string

// The weights.
const (
	Warns  Weight = "warns"
	Blocks Weight = "blocks" // unless overridden
	Final  Weight = "final"  // blocks, and cannot be overridden
)

// Kinds lists every kind.
var Kinds []Kind

func kind(id string, weight Weight, fix string) Kind {
	Kinds = append(Kinds, Kind{id, weight, fix})
	return Kinds[len(Kinds)-1]
}
