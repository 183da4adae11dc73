// Standin plays the pause container, the workload web and its visitor, and in the hub a file server and a resolver.
// The lab compiles this file on its own, so it imports only the standard library.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

func main() {
	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	switch args := os.Args[1:]; {
	case slices.Contains(args, "-v"): // kubeadm's health check before an upgrade runs "pause -v"
	case os.Args[0] == "/pause":
		<-stopped.Done()
	case len(args) == 3 && args[0] == "serve":
		serve(stopped, args[1], http.FileServer(http.Dir(args[2])))
	case len(args) == 2 && args[0] == "resolve":
		resolve(args[1])
	case len(args) == 2 && args[0] == "reach":
		awaitAnswer(stopped, args[1])
	case len(args) == 5 && args[0] == "visit":
		visit(stopped, args[1], args[2], args[3], duration(args[4]))
	default:
		serve(stopped, ":8080", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	}
}

func duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		log.Fatal(err)
	}
	return d
}

// serve finishes the requests that are under way when it is stopped.
func serve(stopped context.Context, address string, handler http.Handler) {
	server := &http.Server{Addr: address, Handler: handler}
	go func() {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()
	<-stopped.Done()
	if err := server.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
}

// resolve answers each DNS query with "no such name".
func resolve(address string) {
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		log.Fatal(err)
	}
	const headerSize, response, recursionAvailable, noSuchName = 12, 0x80, 0x80, 3
	for message := make([]byte, 4096); ; {
		if n, client, err := conn.ReadFrom(message); err == nil && n >= headerSize {
			message[2], message[3] = message[2]|response, recursionAvailable|noSuchName
			_, _ = conn.WriteTo(message[:n], client) // the client asks again
		}
	}
}

// visit gets a URL once a period, with a new lookup and connection each time, and reports "NAME" or "NAME ERROR".
// It reports nothing before its first answer: on a new node it may start before kube-proxy.
func visit(stopped context.Context, url, reportTo, name string, period time.Duration) {
	reports, err := net.Dial("udp", reportTo)
	if err != nil {
		log.Fatal(err)
	}
	awaitAnswer(stopped, url)
	for tick := time.Tick(period); stopped.Err() == nil; <-tick {
		go func() {
			report := name
			if err := get(url, 3*time.Second); err != nil {
				report = fmt.Sprint(name, " ", err)
			}
			_, _ = reports.Write([]byte(report)) // often nobody listens
		}()
	}
}

func awaitAnswer(stopped context.Context, url string) {
	for stopped.Err() == nil && get(url, time.Second) != nil {
		time.Sleep(200 * time.Millisecond)
	}
}

func get(url string, timeout time.Duration) error {
	client := &http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		log.Print(err)
		return err
	}
	return response.Body.Close()
}
