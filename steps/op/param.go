package op

import (
	"errors"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/pflag"
)

// Param is an argument or a flag.
type Param struct {
	Arg         string // for an argument, its word in the usage line, such as NAME...
	Flag, Short string // for a flag, its names without dashes
	Usage       string // a flag's help

	// Value points into the options: at a string, []string, bool, int, int64 or time.Duration, or at a pflag.Value.
	Value any
	Kind  Kind
	// Session opens a flag to sessions of kwiz serve. It must name no file, and trust no host.
	// A session's Command must be a name from the configuration.
	Session bool
}

// Kind is what a Param names. It decides how the Param is completed, asked for, compared and told to hooks.
type Kind int

// The kinds.
const (
	Plain Kind = iota
	Nodes
	CordonedNodes // nodes, most likely cordoned ones
	LeavingHosts  // nodes or hosts of etcd that leave the cluster
	NewHosts
	Address  // of a new host
	Endpoint // of the API
	Roles    // of the new hosts
	NodeSelector
	PodSelector
	KubernetesVersion // to upgrade to
	EtcdVersion       // to upgrade to
	NewSnapshot       // a file to write; for a session, a name in the server's snapshot directory
	NewBackup         // likewise, or Stdout
	SavedSnapshot     // a snapshot or a backup to read; likewise
	LocalFile
	Kubeconfig  // a file to write
	CopiedFiles // each LOCAL:REMOTE
	PublicKeys  // which may have commas and quotes in their comments
	Command     // shell, which may hold a secret; its JSON key must be "command" for the journal to redact it
	Run         // a run's ID
	Dead        // a switch: the operator vouches that the leaving hosts are off
)

// NamesHosts reports whether the values of such a Param are names of nodes or hosts.
func (k Kind) NamesHosts() bool {
	return k == Nodes || k == CordonedNodes || k == LeavingHosts || k == NewHosts
}

// Stdout is the name of standard output, as a NewBackup.
const Stdout = "-"

// IsSnapshot reports whether such a Param is the file of a snapshot or a backup.
func (k Kind) IsSnapshot() bool { return k == NewSnapshot || k == NewBackup || k == SavedSnapshot }

// IsLocalFile reports whether such a Param is a file on this machine, other than a snapshot.
func (k Kind) IsLocalFile() bool { return k == LocalFile || k == Kubeconfig }

// IsVersion reports whether such a Param is the version to upgrade to.
func (k Kind) IsVersion() bool { return k == KubernetesVersion || k == EtcdVersion }

// Field is a row of the wizard's form.
type Field struct {
	Value       any // the same pointer as its Param's
	Label, Help string
	Hint        string // what an empty field means, or what a switch does
	Missing     string // if set, the field must be filled in, and this says with what
	Invalid     string // what to say of text that does not parse
	Apart       bool   // a blank line comes before it
}

// AddTo declares the flag.
func (p Param) AddTo(flags *pflag.FlagSet) {
	switch v := p.Value.(type) {
	case *string:
		flags.StringVarP(v, p.Flag, p.Short, *v, p.Usage)
	case *[]string:
		if p.Kind == PublicKeys {
			flags.StringArrayVarP(v, p.Flag, p.Short, *v, p.Usage)
		} else {
			flags.StringSliceVarP(v, p.Flag, p.Short, *v, p.Usage)
		}
	case *bool:
		flags.BoolVarP(v, p.Flag, p.Short, *v, p.Usage)
	case *int:
		flags.IntVarP(v, p.Flag, p.Short, *v, p.Usage)
	case *int64:
		flags.Int64VarP(v, p.Flag, p.Short, *v, p.Usage)
	case *time.Duration:
		flags.DurationVarP(v, p.Flag, p.Short, *v, p.Usage)
	default:
		flag := flags.VarPF(v.(pflag.Value), p.Flag, p.Short, p.Usage)
		if flag.Value.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
}

func (p Param) flagValue() pflag.Value {
	var flags pflag.FlagSet
	p.AddTo(&flags)
	return flags.Lookup(p.Flag).Value
}

// IsList reports whether the Param takes several values.
func (p Param) IsList() bool {
	_, is := p.Value.(*[]string)
	return is
}

// Values is what the Param is set to, as it would be typed. For the default it is empty.
func (p Param) Values() []string {
	if list, isList := p.Value.(*[]string); isList {
		return *list
	}
	if reflect.ValueOf(p.Value).Elem().IsZero() {
		return nil
	}
	return []string{p.flagValue().String()}
}

// Text is the Values with spaces between them.
func (p Param) Text() string { return strings.Join(p.Values(), " ") }

// Set replaces the Param's values. With none, it is back at its default.
func (p Param) Set(values ...string) error {
	reflect.ValueOf(p.Value).Elem().SetZero()
	if len(values) == 0 {
		return nil
	}
	if list, isList := p.Value.(*[]string); isList {
		*list = values
		return nil
	}
	return p.flagValue().Set(values[0])
}

// words spells the Param for a command line.
func (p Param) words() (words []string) {
	values, flag := p.Values(), "--"+p.Flag
	switch {
	case p.Arg != "" || len(values) == 0:
		return values
	case p.flagValue().Type() == "bool":
		return []string{strings.TrimSuffix(flag+"="+values[0], "=true")}
	case p.Kind == Roles || p.Kind == PublicKeys:
		for _, value := range values {
			words = append(words, flag, value)
		}
		return words
	}
	return FlagArgs(flag, strings.Join(values, ","))
}

// FlagArgs spells a flag with its value, or nothing if the value is empty.
// A value that begins with a dash is joined to its flag, or kwiz would refuse it.
func FlagArgs(flag, value string) []string {
	if value == "" {
		return nil
	}
	if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(value)); unicode.Is(unicode.Pd, first) {
		return []string{flag + "=" + value}
	}
	return []string{flag, value}
}

// VersionField asks for the version to upgrade to.
func VersionField(version *string) Field {
	return Field{
		Value: version, Label: "Version", Help: "a later patch release, or a later minor version",
		Hint: "X.Y.Z", Missing: "the version to upgrade to",
	}
}

// SnapshotField asks for a snapshot's file.
func SnapshotField(file *string) Field {
	return Field{
		Value: file, Label: "File", Help: "a path on this machine",
		Hint: "such as snapshot.db", Missing: "the snapshot's file",
	}
}

// ValidateSnapshot checks the name of a snapshot's file.
func ValidateSnapshot(file string) error {
	if file == "" {
		return errors.New("name the snapshot's file")
	}
	if strings.HasPrefix(file, "-") {
		return errors.New("the name of the snapshot's file cannot begin with a hyphen")
	}
	return nil
}
