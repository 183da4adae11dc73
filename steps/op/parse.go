package op

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Parse reads the words that Request.Args spells, without the flags that all commands take.
func Parse(words []string, operations []Operation) (Request, error) {
	for _, operation := range operations {
		r := operation.New()
		name := strings.Fields(r.Name())
		if len(words) < len(name) || !slices.Equal(words[:len(name)], name) {
			continue
		}
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		for _, p := range r.Params() {
			if p.Flag != "" {
				p.AddTo(flags)
			}
		}
		return r, errors.Join(flags.Parse(words[len(name):]), r.SetArgs(flags.Args()))
	}
	return Request{}, Usagef("%q is not an operation", strings.Join(words, " "))
}
