// Package finding has every kind of finding, and the list that checks collect them in.
package finding

// Kind is a kind of finding. Its ID is stable: scripts name it in --allow.
type Kind struct {
	ID     string
	Weight Weight
	Fix    string
}

// Weight says how a kind of finding bears on a run.
type Weight string

// The weights, as the manual spells them.
const (
	Warns  Weight = "warns"
	Blocks Weight = "blocks" // unless allowed
	Final  Weight = "final"  // blocks, and cannot be allowed
)

// Kinds lists every kind.
var Kinds []Kind

func kind(id string, weight Weight, fix string) Kind {
	Kinds = append(Kinds, Kind{id, weight, fix})
	return Kinds[len(Kinds)-1]
}
