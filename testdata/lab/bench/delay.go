package bench

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"kwiz/testdata/lab"
)

// timeWithDelay adds a worker with and without a delay on every SSH connection, in turn.
func timeWithDelay(ctx context.Context, kwiz string) (table string, err error) {
	const delay, runs = 100 * time.Millisecond, 3
	var s stage
	defer func() { err = errors.Join(err, s.close()) }()
	op, times := add("", "w4", runs), map[time.Duration][]time.Duration{}
	for _, roundTrip := range slices.Repeat([]time.Duration{0, delay}, runs) {
		if err := s.set(ctx, op); err != nil {
			return "", err
		}
		stop, err := s.lab.DelaySSH(ctx, append(layout.Members(), lab.Host("w4")), roundTrip)
		began := time.Now()
		if err == nil {
			err = op.runKwiz(ctx, s.lab, kwiz)
		}
		if stop(); err != nil {
			return "", err
		}
		times[roundTrip] = append(times[roundTrip], time.Since(began))
		log.Printf("add-worker with a delay of %v took %v", roundTrip, time.Since(began))
	}
	without, with := median(times[0]).Seconds(), median(times[delay]).Seconds()
	return fmt.Sprintf("| | Runs | No delay | %v | Ratio |\n|---|--:|--:|--:|--:|\n| add-worker | %d | %.1f s | %.1f s | %.2f× |\n",
		delay, runs, without, with, with/without), nil
}
