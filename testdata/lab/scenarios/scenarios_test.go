package scenarios

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARunGoesOnWithWhatHasNotPassed(t *testing.T) {
	dir := t.TempDir()
	kwiz := filepath.Join(dir, "kwiz")
	for _, step := range []struct {
		why, binary, names, fails, interrupted, want string
		wantError                                    bool
	}{
		{why: "it is interrupted", binary: "1", interrupted: "B", want: "A B", wantError: true},
		{why: "it goes on, also past a failure", binary: "1", fails: "B", want: "B C", wantError: true},
		{why: "another kwiz has passed nothing", binary: "2", fails: "A", want: "A B C", wantError: true},
		{why: "a name always runs", binary: "1", names: "C", fails: "C", want: "C", wantError: true},
		{why: "a name is unknown", binary: "1", names: "A D", wantError: true},
		{why: "a failure has undone a pass", binary: "1", want: "B C"},
		{why: "all have passed", binary: "1", want: "A B C"},
	} {
		if err := os.WriteFile(kwiz, []byte(step.binary), 0o600); err != nil {
			t.Fatal(err)
		}
		passed, err := openRecord(dir, kwiz)
		if err != nil {
			t.Fatal(err)
		}
		ctx, interrupt := context.WithCancel(t.Context())
		var ran []string
		err = passed.run(ctx, []string{"A", "B", "C"}, strings.Fields(step.names), func(name string) error {
			ran = append(ran, name)
			if name == step.interrupted {
				interrupt()
			}
			if name == step.fails {
				return errors.New("failed")
			}
			return ctx.Err()
		})
		interrupt()
		if got := strings.Join(ran, " "); got != step.want || (err != nil) != step.wantError {
			t.Errorf("%s: it ran %q with the error %v, want %q", step.why, got, err, step.want)
		}
	}
}
