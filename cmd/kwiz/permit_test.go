package main

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"kwiz/engine/live"
)

func TestWhatIsAddedLaterIsClosedToSessions(t *testing.T) {
	for _, line := range []string{"reboot w1", "drain w1 --run id", "drain -r id w1", "hosts --later=file", "hosts -i file", "init --from host"} {
		root := new(app).commands()
		root.PersistentFlags().String("later", "", "")
		root.AddCommand(&cobra.Command{Use: "reboot", Run: func(*cobra.Command, []string) { t.Error("reboot ran") }})
		drain, _, err := root.Find([]string{"drain"})
		must(t, err)
		drain.Flags().StringP("run", "r", "", "")

		root.SetArgs(strings.Fields(line))
		root.SetOut(io.Discard)
		if err := confine(root, live.User{Name: "ops"}).Execute(); !errors.Is(err, errClosed) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestEveryPermitIsForSomethingThatExists(t *testing.T) {
	root := new(app).commands()
	root.InitDefaultHelpCmd()
	for path, p := range permits {
		cmd, _, err := root.Find(strings.Fields(path)[1:])
		if err != nil || cmd.CommandPath() != path {
			t.Errorf("there is no command %s", path)
			continue
		}
		for flag := range strings.FieldsSeq(p.flags) {
			if cmd.Flag(flag) == nil {
				t.Errorf("%s has no --%s", path, flag)
			}
		}
	}
}
