package lab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"time"
)

// cached fills the cache's folder name, unless it was filled before from the same recipe.
// The stamp goes first and comes last, so an interrupted build never passes for a finished one.
func (l *Lab) cached(name, recipe string, fill func(dir string) error) error {
	dir, stampFile := l.cache(name), l.cache(name+".done")
	stamp := digest(recipe) + "\n"
	if l.stamp(name) == stamp {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
	}
	log.Printf("building %s", name)
	start := time.Now()
	if err := os.RemoveAll(stampFile); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	if err := fill(dir); err != nil {
		return fmt.Errorf("build %s: %w", name, err)
	}
	log.Printf("built %s in %v", name, time.Since(start).Round(time.Second))
	return os.WriteFile(stampFile, []byte(stamp), 0o644)
}

// stamp tells the recipe that name was filled from. It is empty if there is none.
func (l *Lab) stamp(name string) string {
	stamp, _ := os.ReadFile(l.cache(name + ".done"))
	return string(stamp)
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
