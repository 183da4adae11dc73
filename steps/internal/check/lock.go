package check

import (
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
)

// Lock finds another run at work on the cluster. The dead runs are the caller's own, whose
// lock it takes over. To one who only looks, another's run is just worth knowing.
func Lock(f *cluster.Facts, dead []string, looking bool) finding.List {
	var fs, advice finding.List
	if f.Holder != nil && !slices.Contains(dead, f.Holder.Run) {
		fs.Add(finding.Locked, f.Config.Name, "%s", f.Holder)
	}
	if looking {
		advice.Advise(fs)
		return advice
	}
	return fs
}

// Overtaken tells of a run that stopped short, with later ones since.
func Overtaken(run, title string) finding.List {
	var fs finding.List
	fs.Add(finding.Unfinished, run, "%s did not finish, and other runs have followed", title)
	fs[0].Fix = "Continue it with kwiz resume " + run + ", or close it by adding --abort."
	return fs
}

// Resumed tells where the run that is being continued had stopped.
func Resumed(run, where string) finding.List {
	var fs finding.List
	fs.Add(finding.Resumed, run, "%s", where)
	return fs
}

// Repeated is Resumed for a request whose work is done again in full.
func Repeated(run, where string) finding.List {
	fs := Resumed(run, where)
	fs[0].Fix = "This run starts over, and repeats what that one has done. To do only the rest, use kwiz resume " + run + "."
	return fs
}
