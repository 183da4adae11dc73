package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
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
	cfg, err := steps.LoadConfig(a.configPath)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w\ncreate the file with kwiz init --from HOST, "+
			"name the configuration with --config or --inventory, or try kwiz demo", err)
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

// startPractice keeps practice out of the real history, unless a state directory is named.
func (a *app) startPractice(injectFailure bool) (site, error) {
	if err := a.checkUnlessGiven("state-dir", "KWIZ_STATE_DIR"); err != nil {
		return site{}, err
	}
	switch {
	case a.size < 0 || a.size > practice.MaxWorkers:
		return site{}, fmt.Errorf("--size must be between 0 and %d", practice.MaxWorkers)
	case a.pace < 0 || a.pace > time.Second:
		return site{}, errors.New("--pace must be between 0 and 1s")
	}
	world, err := practice.Start(practice.Options{Workers: a.size, Stumble: injectFailure, Pace: a.pace, Bare: a.bare})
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

// checkVariable refuses a variable that is set but empty: KWIZ_CONFIG=$UNSET must not fall back to ./kwiz.yaml.
func checkVariable(name string) error {
	if value, set := os.LookupEnv(name); set && isBlank(value) {
		return fmt.Errorf("%s is set but empty; give it a value, or unset it", name)
	}
	return nil
}

// checkClusterVariables makes sure that the environment names one cluster at most, unless a flag outranks it.
func (a *app) checkClusterVariables() error {
	if a.given("config") || a.given("inventory") {
		return nil
	}
	if err := errors.Join(checkVariable("KWIZ_CONFIG"), checkVariable("KWIZ_INVENTORY")); err != nil {
		return err
	}
	if os.Getenv("KWIZ_CONFIG") != "" && os.Getenv("KWIZ_INVENTORY") != "" {
		return errors.New("KWIZ_CONFIG and KWIZ_INVENTORY are both set; unset one, or give --config or --inventory")
	}
	return nil
}

// checkUnlessGiven is checkVariable for a variable that its flag does not outrank.
func (a *app) checkUnlessGiven(flag, variable string) error {
	if a.remote || a.given(flag) { // a session takes both from its server
		return nil
	}
	return checkVariable(variable)
}
