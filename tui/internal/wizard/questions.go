package wizard

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"kwiz/steps"
	"kwiz/tui/internal/form"
)

func (d *details) ask(read part, rows ...form.Row) {
	rows[0].Apart = len(d.form.Rows) > 0
	d.form.Rows, d.parts = append(d.form.Rows, rows...), append(d.parts, read)
}

func (d *details) askVersion() *form.Text {
	version := form.NewText(d.base.Version, "X.Y.Z")
	d.ask(func(r *steps.Request) error {
		if now := d.versionNow(); now != "" {
			version.Placeholder = "now " + now
		}
		if r.Version = version.Text(); r.Version == "" {
			return lack{version, "the version to upgrade to"}
		}
		return nil
	}, form.Row{Label: "Version", Field: version, Help: "a later patch, or a later minor version"})
	return version
}

// versionNow is that of what is to be upgraded, as far as it is known.
func (d *details) versionNow() string {
	if d.status == nil {
		return ""
	}
	if d.base.Operation == steps.Upgrade {
		return d.status.Version
	}
	var versions []string
	for _, m := range d.status.Etcd {
		if m.Version != "" && !slices.Contains(versions, m.Version) {
			versions = append(versions, m.Version)
		}
	}
	return strings.Join(versions, " and ")
}

func (d *details) askFile() {
	file, help := form.NewText(d.base.File, "such as snapshot.db"), "a path on this machine"
	if d.session.Served {
		help = "a name in the server's folder of snapshots"
	}
	if d.base.Operation == steps.Restore {
		for _, saved := range d.cluster.Snapshots() {
			file.Placeholder = "type a file, or ↓ for one that kwiz saved (times in UTC)"
			file.Suggestions = append(file.Suggestions, form.Option{Name: saved, Label: filepath.Base(saved)})
		}
	}
	d.ask(func(r *steps.Request) error {
		if r.File = file.Text(); r.File == "" {
			return lack{file, "the snapshot's file"}
		}
		if !d.session.Served {
			r.File = atHome(r.File)
		}
		return nil
	}, form.Row{Label: "File", Field: file, Help: help})
}

// atHome does what a shell would for a path that starts with ~/.
func atHome(file string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(file, "~/") {
		return filepath.Join(home, file[1:])
	}
	return file
}

func (d *details) askSANs() {
	names := form.NewText(strings.Join(d.base.SANs, " "), "such as api.example.com")
	d.ask(func(r *steps.Request) error {
		r.SANs = strings.FieldsFunc(names.Text(), func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
		if !r.Complete(d.cluster.Config()) {
			return lack{names, "a DNS name or an IP address"}
		}
		return nil
	}, form.Row{Label: "Names", Field: names, Help: "DNS names or IP addresses, with spaces between"})
}

func (d *details) askDrainOptions() {
	given := d.base.Drain
	var (
		force    = &form.Switch{Text: "evict pods that nothing will replace", On: given.Force}
		emptyDir = &form.Switch{Text: "evict pods whose emptyDir data is lost", On: given.DeleteEmptyDirData}
		budgets  = &form.Switch{Text: "ignore them: delete pods, do not evict", On: given.DisableEviction}
		pods     = newSelector(given.PodSelector, "pods")
		grace    = form.NewText("", "each pod's own")
		timeout  = form.NewText("", d.cluster.Config().Timeouts.Drain.String())
	)
	if given.GracePeriod != nil {
		grace.Set(strconv.Itoa(*given.GracePeriod))
	}
	if given.Timeout != 0 {
		timeout.Set(given.Timeout.String())
	}
	d.ask(func(r *steps.Request) (err error) {
		o := &r.Drain
		o.Force, o.DeleteEmptyDirData, o.DisableEviction = force.On, emptyDir.On, budgets.On
		if o.PodSelector, err = pods.read(); err != nil {
			return err
		}
		if o.GracePeriod = nil; grace.Text() != "" {
			seconds, err := strconv.Atoi(grace.Text())
			if err != nil {
				return errors.New("the grace period is a number of seconds, such as 30")
			}
			o.GracePeriod = &seconds
		}
		if o.Timeout, err = time.ParseDuration(cmp.Or(timeout.Text(), "0")); err != nil {
			return errors.New("the timeout is a duration, such as 90s or 10m")
		}
		return nil
	},
		form.Row{Label: "Bare pods", Field: force, Help: "--force"},
		form.Row{Label: "Local data", Field: emptyDir, Help: "--delete-emptydir-data"},
		form.Row{Label: "Budgets", Field: budgets, Help: "--disable-eviction"},
		form.Row{Label: "Only pods", Field: pods.field, Help: "a label selector, such as app=web"},
		form.Row{Label: "Grace", Field: grace, Help: "the seconds that a pod gets to end"},
		form.Row{Label: "Timeout", Field: timeout, Help: "for draining one node"},
	)
}

func (d *details) askTicket() {
	ticket := form.NewText(d.base.Ticket, "optional")
	d.ask(func(r *steps.Request) error {
		r.Ticket = ticket.Text()
		return nil
	}, form.Row{Label: "Ticket", Field: ticket, Help: "goes into the run's record"})
}
