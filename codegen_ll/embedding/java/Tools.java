// Runs javac and javap for jdk.py, so that one JVM serves many files.
//
// Each line of stdin names a folder. If that holds a file `source`, it is compiled to 0.class,
// 1.class, ..., with the other sources of its project under `root`. Then each N.class is
// disassembled to N.txt, and "done" is printed. What goes wrong is written to `errors`.

import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import javax.tools.*;

public class Tools {
  static final JavaCompiler JAVAC = ToolProvider.getSystemJavaCompiler();
  static final java.util.spi.ToolProvider JAVAP =
      java.util.spi.ToolProvider.findFirst("javap").orElseThrow();
  static final List<String> OPTIONS =
      List.of("-proc:none", "-implicit:none", "-g", "-nowarn", "-Xmaxerrs", "10");
  static final StandardJavaFileManager STANDARD = JAVAC.getStandardFileManager(null, null, null);

  static class Source extends SimpleJavaFileObject {
    final Path path;
    final String className; // empty for the file that is being compiled

    Source(Path path, String className) {
      super(path.toUri(), Kind.SOURCE);
      this.path = path;
      this.className = className;
    }

    // javac itself refuses a byte order mark, and Latin-1 even in a comment.
    @Override
    public CharSequence getCharContent(boolean ignoreErrors) throws IOException {
      String text = new String(Files.readAllBytes(path), StandardCharsets.UTF_8);
      return text.startsWith("\uFEFF") ? text.substring(1) : text;
    }

    // Collections of programs seldom name a file after its public class.
    @Override
    public boolean isNameCompatible(String name, Kind kind) {
      return !name.endsWith("-info");
    }
  }

  static class Project extends ForwardingJavaFileManager<JavaFileManager> {
    final Path folder, root;
    int written = 0;

    Project(Path folder, Path root) {
      super(STANDARD);
      this.folder = folder;
      this.root = root;
    }

    @Override
    public Iterable<JavaFileObject> list(
        Location location, String pack, Set<JavaFileObject.Kind> kinds, boolean recurse)
        throws IOException {
      if (location != StandardLocation.SOURCE_PATH)
        return super.list(location, pack, kinds, recurse);
      List<JavaFileObject> found = new ArrayList<>();
      if (root == null) return found;
      Path within = root.resolve(pack.replace('.', '/'));
      if (!Files.isDirectory(within)) return found;
      try (DirectoryStream<Path> paths = Files.newDirectoryStream(within, "[!.]*.java")) {
        for (Path path : paths) {
          String name = path.getFileName().toString();
          name = name.substring(0, name.length() - ".java".length());
          if (!name.endsWith("-info"))
            found.add(new Source(path, pack.isEmpty() ? name : pack + "." + name));
        }
      }
      return found;
    }

    @Override
    public String inferBinaryName(Location location, JavaFileObject file) {
      return file instanceof Source
          ? ((Source) file).className
          : super.inferBinaryName(location, file);
    }

    @Override
    public boolean isSameFile(FileObject one, FileObject other) {
      return one.toUri().equals(other.toUri());
    }

    @Override
    public JavaFileObject getJavaFileForOutput(
        Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
      return STANDARD.getJavaFileObjects(folder.resolve(written++ + ".class")).iterator().next();
    }
  }

  // Each error begins with the class whose file it is in, or with nothing for `source`.
  static String compile(Path folder, Path root) throws IOException {
    for (int number = 0; Files.deleteIfExists(folder.resolve(number + ".class")); ) number++;
    DiagnosticCollector<JavaFileObject> heard = new DiagnosticCollector<>();
    StringWriter errors = new StringWriter();
    List<Source> sources = List.of(new Source(folder.resolve("source"), ""));
    if (JAVAC.getTask(errors, new Project(folder, root), heard, OPTIONS, null, sources).call())
      return "";
    // Unless the file was too deep or too large for javac, nothing has been written yet.
    String crash = errors.toString().lines().filter(line -> !line.isBlank()).findFirst().orElse("");
    StringBuilder all = new StringBuilder();
    for (Diagnostic<? extends JavaFileObject> one : heard.getDiagnostics())
      if (one.getKind() == Diagnostic.Kind.ERROR)
        all.append(one.getSource() instanceof Source ? ((Source) one.getSource()).className : "")
            .append(":" + Math.max(0, one.getLineNumber()) + ": error: ")
            .append(one.getMessage(Locale.ROOT) + "\0");
    return all.length() > 0 ? all.toString() : ":0: error: javac failed: " + crash + "\0";
  }

  static void serve(Path folder) throws IOException {
    if (Files.exists(folder.resolve("source"))) {
      // A neighbour that merely shares a name with a class must not spoil a self-contained file.
      String errors = compile(folder, folder.resolve("root"));
      if (!errors.isEmpty() && !compile(folder, null).isEmpty()) {
        Files.write(folder.resolve("errors"), errors.getBytes(StandardCharsets.UTF_8));
        return;
      }
    }
    for (int number = 0; Files.exists(folder.resolve(number + ".class")); number++) {
      StringWriter listing = new StringWriter();
      PrintWriter out = new PrintWriter(listing);
      String file = folder.resolve(number + ".class").toString();
      try {
        if (JAVAP.run(out, out, "-v", "-p", file) != 0) continue;
      } catch (RuntimeException | InternalError damage) {
        continue; // A class without a listing is reported as damaged.
      }
      out.flush();
      byte[] text = listing.toString().getBytes(StandardCharsets.UTF_8);
      Files.write(folder.resolve(number + ".txt"), text);
    }
  }

  public static void main(String[] classPath) throws IOException {
    List<File> libraries = new ArrayList<>();
    for (String library : classPath) libraries.add(new File(library));
    STANDARD.setLocation(StandardLocation.CLASS_PATH, libraries);
    STANDARD.setLocation(StandardLocation.SOURCE_PATH, List.of());
    // Without this, javac would start any plug-in that it finds on the class path.
    STANDARD.setLocation(StandardLocation.ANNOTATION_PROCESSOR_PATH, List.of());
    // The work has its own thread so that the JVM ends with its parent, even in mid-compilation.
    Executor worker = Executors.newSingleThreadExecutor();
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = requests.readLine()) != null; ) {
      Path folder = Path.of(line).toAbsolutePath();
      worker.execute(
          () -> {
            try {
              serve(folder);
              System.out.println("done");
            } catch (Throwable problem) {
              System.out.println(problem);
              Runtime.getRuntime().halt(1);
            }
          });
    }
    Runtime.getRuntime().halt(0);
  }
}
