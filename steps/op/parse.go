package op

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/config"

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

// ValidateEndpoint checks the value of --endpoint, which may be empty.
func ValidateEndpoint(endpoint string) error {
	name, port, err := net.SplitHostPort(endpoint)
	if err != nil {
		name, port = endpoint, "1"
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if endpoint != "" && (err != nil || number == 0 || config.CheckAddress(name) != nil) {
		return fmt.Errorf("--endpoint: %q is not HOST or HOST:PORT", endpoint)
	}
	return nil
}
