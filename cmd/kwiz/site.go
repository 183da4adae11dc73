package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"time"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/inventory"
	"kwiz/steps/practice"
)

// site is the cluster that the flags name, and how to work on it.
type site struct {
	config  *config.Config
	options steps.Options
	world   *practice.World // nil for a real cluster
}

func (a *app) locate(attended bool) (site, error) {
	if a.practice {
		return a.startPractice(attended)
	}
	cfg, err := a.load()
	if err != nil {
		return site{}, err
	}
	stateDir, err := a.findStateDir()
	return site{config: cfg, options: steps.Options{
		AcceptNewHostKeys: a.acceptNewHostKeys, DryRun: a.dryRun, Invocation: a.invocation(cfg.Inventory),
		JournalDir: filepath.Join(stateDir, "runs"), SnapshotDir: filepath.Join(stateDir, "snapshots"),
	}}, err
}

// invocation is the words that start kwiz on this cluster again.
func (a *app) invocation(byInventory bool) []string {
	words := []string{"kwiz"}
	if byInventory {
		words = append(words, "-i", a.pathWord(a.inventoryPath))
	} else if a.configPath != defaultConfig || a.inventoryPath != "" && !a.given("inventory") {
		words = append(words, "-c", a.pathWord(a.configPath))
	}
	if a.stateDir != "" {
		words = append(words, "--state-dir", a.pathWord(a.stateDir))
	}
	return words
}

// pathWord spells a path so that it is taken for neither a flag nor a command.
func (a *app) pathWord(path string) string {
	if flagLike.MatchString(path) || subcommand(a.root, path) != nil {
		return "./" + path
	}
	return path
}

// byInventory reports whether an inventory stands in for the configuration. A flag outranks the environment.
func (a *app) byInventory() bool {
	return a.given("inventory") || a.inventoryPath != "" && !a.given("config")
}

func (a *app) load() (*config.Config, error) {
	if err := a.checkClusterVariables(); err != nil {
		return nil, err
	}
	switch {
	case a.given("config") && a.given("inventory"):
		return nil, errors.New("give --config or --inventory, not both")
	case a.byInventory():
		return a.loadInventory()
	}
	cfg, err := config.Load(a.configPath)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w\nwrite it with kwiz init --from HOST, name the configuration with --config or --inventory, or try kwiz demo", err)
	}
	return cfg, err
}

func (a *app) loadInventory() (*config.Config, error) {
	cfg, err := inventory.Load(a.inventoryPath)
	if err != nil {
		return nil, err
	}
	for _, note := range cfg.Notes {
		_, _ = fmt.Fprintln(a.stderr, "kwiz: note:", event.Plain(note))
	}
	return cfg, nil
}

// startPractice keeps practice out of the real history, unless a state folder is named.
func (a *app) startPractice(stumble bool) (site, error) {
	if err := a.checkUnlessGiven("state-dir", "KWIZ_STATE_DIR"); err != nil {
		return site{}, err
	}
	switch {
	case a.size < 0 || a.size > practice.MaxWorkers:
		return site{}, fmt.Errorf("--size must be between 0 and %d", practice.MaxWorkers)
	case a.pace < 0 || a.pace > time.Second:
		return site{}, errors.New("--pace must be between 0 and 1s")
	}
	world, err := practice.Start(practice.Options{Workers: a.size, Stumble: stumble, Pace: a.pace, Bare: a.bare})
	if err != nil {
		return site{}, failure{err}
	}
	o := steps.Options{
		Open: world.Open, Practice: true, Spares: world.Spares(), Invocation: []string{"kwiz", "demo"},
		SnapshotDir: filepath.Join(filepath.Dir(world.Config().Path), "snapshots"),
	}
	if a.size != defaultSize {
		o.Invocation = append(o.Invocation, "--size", strconv.Itoa(a.size))
	}
	if a.stateDir != "" {
		o.JournalDir = filepath.Join(a.stateDir, "runs")
		o.Invocation = append(o.Invocation, "--state-dir", a.pathWord(a.stateDir))
	}
	return site{world.Config(), o, world}, nil
}

func (s site) close() {
	if s.world != nil {
		s.world.Close()
	}
}
