package harness

import (
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const copyDependenciesGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

type mavenArtifact struct {
	Group   string `xml:"groupId"`
	Name    string `xml:"artifactId"`
	Version string `xml:"version"`
}

type mavenProject struct {
	XMLName      xml.Name `xml:"project"`
	ModelVersion string   `xml:"modelVersion"`
	mavenArtifact
	Dependencies []mavenArtifact `xml:"dependencies>dependency"`
}

// Classpath resolves group:artifact:version coordinates and their run-time
// dependencies with mvn, once per machine, and returns a value for java -cp.
func Classpath(coordinates ...string) (string, error) {
	pom, err := pomFor(coordinates)
	if err != nil {
		return "", err
	}
	dir, err := Cached(fmt.Sprintf("maven-%.8x", sha256.Sum256(pom)), func(dir string) error {
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o644); err != nil {
			return err
		}
		resolve := Command(context.Background(), "mvn", "--batch-mode", "--quiet", copyDependenciesGoal,
			"-DoutputDirectory=lib", "-DincludeScope=runtime", "-Dmdep.prependGroupId=true")
		resolve.Dir = dir
		// Maven's local repository is not safe for concurrent downloads.
		return withLock(filepath.Join(filepath.Dir(dir), "maven.lock"), func() error { return runToEnd(resolve) })
	})
	if err != nil {
		return "", fmt.Errorf("resolving %s (needs Maven, and Java 17 or later): %w", strings.Join(coordinates, " "), err)
	}
	return filepath.Join(dir, "lib", "*"), nil
}

func pomFor(coordinates []string) ([]byte, error) {
	project := mavenProject{ModelVersion: "4.0.0", mavenArtifact: mavenArtifact{"ikada", "classpath", "0"}}
	for _, coordinate := range coordinates {
		parts := strings.Split(coordinate, ":")
		if len(parts) != 3 {
			return nil, fmt.Errorf("%q is not a Maven coordinate of the form group:artifact:version", coordinate)
		}
		project.Dependencies = append(project.Dependencies, mavenArtifact{parts[0], parts[1], parts[2]})
	}
	return xml.Marshal(project)
}
