package steps

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/release"
)

// Complete reports whether the request names all that its operation needs.
func (r Request) Complete(cfg *config.Config) bool {
	switch r.Operation {
	case Resume, Defrag, RenewCerts, Create:
		return true
	case AddSAN:
		return len(r.SANs)+len(cfg.Certs.ExtraSANs) > 0
	case Upgrade, EtcdUpgrade:
		return r.Version != ""
	case Snapshot, Restore:
		return r.File != ""
	case AddNode, ReplaceNode:
		unlisted := func(name string) bool { _, listed := cfg.Host(name); return !listed }
		return len(r.newNames()) > 0 && (r.Address != "" || cfg.Hooks.Provision != "" || !slices.ContainsFunc(r.newNames(), unlisted))
	default:
		return len(r.Names) > 0 || r.Selector != ""
	}
}

// Validate finds what is wrong with the request without asking the cluster,
// quickly enough for every keystroke. Its errors are UsageErrors.
func (r Request) Validate(cfg *config.Config) error {
	var err error
	switch r.Operation {
	case AddNode:
		if err = r.validateNames(); err == nil {
			_, err = r.newHosts(cfg)
		}
	case RemoveNode:
		err = errors.Join(r.validateNames(), r.validateEndpoint(cfg))
	case ReplaceNode:
		if err = r.validateNames(); len(r.Names) != 2 {
			err = errors.New("name the old node, then the new one")
		} else if err == nil {
			_, err = r.newHosts(cfg)
		}
		err = errors.Join(err, r.validateEndpoint(cfg))
	case Snapshot, Restore:
		if r.File == "" {
			err = errors.New("name the snapshot's file")
		} else if strings.HasPrefix(r.File, "-") {
			err = errors.New("the name of the snapshot's file cannot begin with a hyphen")
		}
	case Drain, Uncordon, RebootNode:
		err = r.validateSelection()
	case Upgrade:
		for _, version := range append([]string{r.Version}, r.Via...) {
			_, malformed := release.Parse(version)
			err = errors.Join(err, malformed)
		}
		if len(r.Names) > 0 || r.Selector != "" {
			err = errors.Join(err, r.validateSelection())
		}
	case EtcdUpgrade:
		_, err = release.Parse(r.Version)
	case Create:
		_, err = r.Create.wish(cfg)
	case AddSAN:
		err = r.validateSANs(cfg)
	case Resume, Defrag, RenewCerts:
	default:
		err = fmt.Errorf("unknown operation %q", r.Operation)
	}
	if err = errors.Join(err, r.Drain.validate(), r.Pace.validate(), validateAllow(r.Allow)); err != nil {
		return UsageError{err}
	}
	return nil
}

func (r Request) validateNames() error {
	if len(r.Names) == 0 {
		return errors.New("name at least one node")
	}
	for i, name := range r.Names {
		if err := config.CheckName(name); err != nil {
			return err
		}
		if slices.Contains(r.Names[:i], name) {
			return fmt.Errorf("%s is named twice", name)
		}
	}
	return nil
}

func (r Request) validateEndpoint(cfg *config.Config) error {
	name, port, err := net.SplitHostPort(r.Endpoint)
	if err != nil {
		name, port = r.Endpoint, "1"
	}
	number, err := strconv.ParseUint(port, 10, 16)
	switch leaving, _ := cfg.Host(append(r.Names, "")[0]); {
	case r.Endpoint == "":
	case err != nil || number == 0 || config.CheckAddress(name) != nil:
		return fmt.Errorf("--endpoint: %q is not HOST or HOST:PORT", r.Endpoint)
	case name == leaving.Address || name == leaving.Name:
		return fmt.Errorf("--endpoint: %s is the host that leaves", name)
	}
	return nil
}

// Allowable lists the IDs of the findings that a request can allow.
func Allowable() (ids []string) {
	for _, kind := range check.Kinds {
		if kind.Weight == check.Blocks {
			ids = append(ids, kind.ID)
		}
	}
	return ids
}

func validateAllow(ids []string) error {
	for _, id := range ids {
		if !slices.ContainsFunc(check.Kinds, func(k check.Kind) bool { return k.ID == id }) {
			return fmt.Errorf("--allow: there is no finding %q", id)
		}
	}
	return nil
}
