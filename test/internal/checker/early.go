package checker

// Failed reports whether a violation has been found so far, so that a run can end at once.
func (c *Checker) Failed() bool { return len(c.report.Violations) > 0 }

// Report returns what has been found so far, without the checks that need the whole history.
func (c *Checker) Report() Report { return c.report }
