package bench

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"kwiz/testdata/lab"
)

const recoveryRounds = 3

// timeRecovery creates a cluster on bare hosts, wipes its control planes, and recovers them from a backup.
func timeRecovery(ctx context.Context, kwiz string) (string, error) {
	var toAPI, toEnd [2][]time.Duration
	for range recoveryRounds {
		err := inLab(ctx, lab.Bare, func(l *lab.Lab) error {
			file := filepath.Join(filepath.Dir(l.Config()), "backup.tar")
			for i, args := range [][]string{{"create", "--version", lab.OldVersion}, {"recover", "--from", file}} {
				api, end, err := timeToAPI(ctx, l, kwiz, args)
				toAPI[i], toEnd[i] = append(toAPI[i], api), append(toEnd[i], end)
				if err != nil || i > 0 {
					return err
				}
				if err := runKwiz(ctx, l, kwiz, []string{"backup", "create", file, "--plaintext"}); err != nil {
					return err
				}
				for _, h := range lab.Bare.ControlPlanes {
					if err := l.Wipe(ctx, h); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	row := func(name string, times [2][]time.Duration) string {
		create, recovery := median(times[0]).Seconds(), median(times[1]).Seconds()
		return fmt.Sprintf("| %s | %d | %.1f s | %.1f s | %.2f× |\n", name, recoveryRounds, recovery, create, recovery/create)
	}
	return "| From blank hosts to | Runs | `recover --from` | `create` | Ratio |\n|---|--:|--:|--:|--:|\n" +
		row("a ready API at the endpoint", toAPI) + row("Done", toEnd), nil
}

func inLab(ctx context.Context, layout lab.Layout, work func(*lab.Lab) error) error {
	l, err := lab.Start(ctx, layout)
	if err != nil {
		return err
	}
	return errors.Join(work(l), l.Close())
}

// timeToAPI also requires a healthy cluster at the end.
func timeToAPI(ctx context.Context, l *lab.Lab, kwiz string, args []string) (api, end time.Duration, err error) {
	first, began, answered := lab.Bare.ControlPlanes[0], time.Now(), make(chan time.Duration, 1)
	polling, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for polling.Err() == nil && !isReady(polling, l, first) {
			time.Sleep(200 * time.Millisecond)
		}
		answered <- time.Since(began)
	}()
	err = runKwiz(ctx, l, kwiz, args)
	end = time.Since(began)
	if stop(); err == nil {
		err = l.FetchKubeconfig(ctx, first)
	}
	if err == nil {
		err = l.AwaitHealthy(ctx, layout, layout.Nodes())
	}
	return <-answered, end, err
}

// isReady asks without credentials, which the hosts do not have yet.
func isReady(ctx context.Context, l *lab.Lab, h lab.Host) bool {
	transport := &http.Transport{DialContext: l.Dial, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+h.Address()+":6443/readyz", nil)
	if err != nil {
		return false
	}
	response, err := (&http.Client{Transport: transport, Timeout: 2 * time.Second}).Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// timeBackup fills one member to the default quota of 2 GiB, and backs it up, encrypted, to a pipe.
func timeBackup(ctx context.Context, kwiz string) (table string, err error) {
	err = inLab(ctx, lab.Layout{Etcd: []lab.Host{"e1"}, Install: lab.AsBinaries}, func(l *lab.Lab) error {
		if _, err := l.SSH(ctx, "e1", "sed -i /QUOTA/d /etc/etcd.env; systemctl restart etcd"); err != nil {
			return err
		}
		etcd, err := l.EtcdClient()
		for i := 0; err == nil; i++ {
			err = etcd.Put(ctx, "e1", fmt.Sprint("/filler/", i), strings.Repeat("x", 1_000_000))
		}
		if !strings.Contains(err.Error(), "database space exceeded") {
			return err
		}
		public, err := l.Command(ctx, "ssh-keygen", "-y", "-f", filepath.Join(filepath.Dir(l.Config()), "keys", "client")).Output()
		if err != nil {
			return err
		}
		cmd := l.Command(ctx, kwiz, "backup", "create", "-", "--recipient", strings.TrimSpace(string(public)))
		var said strings.Builder
		cmd.Stderr = &said
		out, err := cmd.StdoutPipe()
		began := time.Now()
		if err := errors.Join(err, cmd.Start()); err != nil {
			return err
		}
		written, err := io.Copy(io.Discard, out)
		if err := errors.Join(err, cmd.Wait()); err != nil {
			return fmt.Errorf("%w\n%s", err, &said)
		}
		table = fmt.Sprintf("`kwiz backup create -` wrote %.2f GB, encrypted, in %.1f s, with at most %d MB of memory.\n",
			float64(written)/1e9, time.Since(began).Seconds(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10)
		return nil
	})
	return table, err
}
