package steps

import (
	"kwiz/engine"
	"kwiz/engine/journal"
)

// prepareJournal tells a run's journal what to keep out.
func (c *Cluster) prepareJournal(engine.Plan) func(*journal.Journal) { return nil }
