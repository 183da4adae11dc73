package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Every process of the lab lives under a cgroup kwiz-lab/NAME. That, and not a
// file of process IDs that may since have been reused, is how it is found again.

const (
	cgroupRoot = "/sys/fs/cgroup"
	unified    = "unified" // the v2 tree beside those of v1, which has no controllers
)

var controllers = []string{"blkio", "cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids", "name=systemd"}

// hierarchy is a cgroup tree, and this process's place in it.
type hierarchy struct {
	controllers string // as in "cpu,cpuacct"
	own         string
}

func (h hierarchy) mount() string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(h.controllers, "name="))
}

func ownHierarchies() ([]hierarchy, error) {
	table, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var found []hierarchy
	missing := slices.Clone(controllers)
	for line := range strings.Lines(string(table)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		names, before := strings.Split(fields[1], ","), len(missing)
		missing = slices.DeleteFunc(missing, func(c string) bool { return slices.Contains(names, c) })
		if len(missing) < before {
			found = append(found, hierarchy{controllers: fields[1], own: fields[2]})
		}
		// systemd tracks its units in this one if it can. Hosts that shared it would wait for each other's processes to end.
		if _, err := os.Stat(filepath.Join(cgroupRoot, unified, "cgroup.procs")); err == nil && fields[0] == "0" {
			found = append(found, hierarchy{controllers: unified, own: fields[2]})
		}
	}
	if len(missing) > 0 {
		return found, fmt.Errorf("no hierarchy for %s", strings.Join(missing, ", "))
	}
	return found, nil
}

// makeCgroups makes name's cgroups below this process's own, whose limits so still apply.
func makeCgroups(name string) ([]string, error) {
	hierarchies, err := ownHierarchies()
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, h := range hierarchies {
		parent := filepath.Join(h.mount(), h.own, prefix)
		dir := filepath.Join(parent, name)
		if err := errors.Join(makeCgroup(parent), makeCgroup(dir)); err != nil {
			return nil, err
		}
		// By default all hosts together would weigh as much as one compiler, and etcd would time out beside a build.
		if slices.Contains(strings.Split(h.controllers, ","), "cpu") {
			if err := os.WriteFile(filepath.Join(parent, "cpu.shares"), []byte("4096"), 0o644); err != nil {
				return nil, err
			}
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

func makeCgroup(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// A new cpuset is empty, and takes no process until it is filled.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		if value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file)); err == nil {
			if err := os.WriteFile(filepath.Join(dir, file), value, 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

// findCgroups lists name's cgroups, parents first, whichever process made them.
// The empty name stands for the whole lab.
func findCgroups(name string) []string {
	hierarchies, _ := ownHierarchies() // no lab ever ran in those that are missing
	top := "/" + filepath.Join(prefix, name) + "/"
	var dirs []string
	for _, h := range hierarchies {
		// Cgroups come and go during the walk, so errors mean nothing.
		_ = filepath.WalkDir(h.mount(), func(dir string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && strings.Contains(dir+"/", top) {
				dirs = append(dirs, dir)
			}
			return nil
		})
	}
	return dirs
}

func processesIn(cgroups []string) []int {
	var pids []int
	for _, dir := range cgroups {
		procs, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")) // gone is empty
		for field := range strings.FieldsSeq(string(procs)) {
			if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
				pids = append(pids, pid)
			}
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// killCgroups kills name's processes and removes its cgroups. It fails until the last process has exited.
func killCgroups(name string) error {
	dirs := findCgroups(name)
	for _, pid := range processesIn(dirs) {
		_ = unix.Kill(pid, unix.SIGKILL) // it may have died with its host's init
	}
	for _, dir := range slices.Backward(dirs) {
		if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
