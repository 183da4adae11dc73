package rolling

import "testing"

func TestTheWindow(t *testing.T) {
	for given, want := range map[string]int{"": 1, "3": 3, "25%": 2, "1%": 1, "100%": 10, "0": 0, "-1": 0, "0%": 0, "101%": 0, "%": 0, "1.5": 0, "two": 0} {
		if got, err := (Pace{MaxUnavailable: given}).window(10); (err != nil) != (want == 0) || err == nil && got != want {
			t.Errorf("%q of 10 workers: %d, %v; want %d", given, got, err, want)
		}
	}
}
