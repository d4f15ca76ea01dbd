"""Run `writegate demo`, in which scripted agents change a sample project through the gate."""
