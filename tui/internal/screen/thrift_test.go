package screen

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestACrowdDrawsLessOftenButNeverLagsBehindAKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var throttle throttle
		framesInASecond := func(screens int) (frames int) {
			for end := time.Now().Add(time.Second); time.Now().Before(end); time.Sleep(time.Millisecond) {
				throttle.view(screens, func() string { frames++; time.Sleep(time.Millisecond); return "" })
			}
			return frames
		}
		few, many := framesInASecond(2), framesInASecond(50)
		throttle.boost()
		if typing := framesInASecond(50); few != 100 || many != 4 || typing != 500 {
			t.Errorf("%d frames among 2 screens, %d among 50, %d while typing", few, many, typing)
		}
	})
}
