//go:build sim

// Command worker is one run of the simulation. test/sim builds it with the overlay of the runtime, and starts
// a process for each seed, so that no state of a library passes from one run to the next.
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/ikada-io/ikada/test/sim/internal/scenario"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

func main() {
	seed := flag.Uint64("seed", 1, "the seed of every choice")
	name := flag.String("scenario", "", "the scenario to play in place of random faults")
	faults := flag.String("faults", "", "the pattern of the names of the random faults")
	list := flag.Bool("list", false, "print the names of the scenarios")
	dir := flag.String("dir", ".", "where a failed run leaves its files")
	flag.Parse()
	if *list {
		for _, name := range scenario.Names() {
			fmt.Println(name)
		}
		return
	}
	script, err := scenario.Find(*name, *faults)
	if err != nil {
		log.Fatal(err)
	}
	world.Run(*seed, *dir, script)
}
