//! The packed npm files, served as a registry on loopback.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::{TestHome, prepared, succeed};

pub struct Registry {
    url: String,
    /// Its own, so that nothing of it is in the home under test.
    workshop: TestHome,
    bodies: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
}

impl Registry {
    /// With what `./x dist` would write.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        let bodies = Arc::<Mutex<BTreeMap<String, Vec<u8>>>>::default();
        let served = Arc::downgrade(&bodies);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(bodies) = served.upgrade() else {
                    return;
                };
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let body = head
                    .first()
                    .and_then(|line| bodies.lock().unwrap().get(line.split(' ').nth(1)?).cloned());
                let (status, body) = body.map_or((404, b"{}".into()), |body| (200, body));
                let head = format!(
                    "HTTP/1.1 {status} Scripted\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                // npm may have what it wanted.
                let _ = stream.write_all(&[head.into_bytes(), body].concat());
            }
        });
        let registry = Self {
            url,
            workshop: TestHome::empty(),
            bodies,
        };
        succeed(
            registry
                .workshop
                .command(prepared("target/portable/loop-pack"))
                .args(["dist", "."]),
        );
        registry.packed().for_each(|file| registry.publish(&file));
        registry
    }

    fn packed(&self) -> impl Iterator<Item = PathBuf> {
        let listing = fs::read_dir(self.workshop.work.join("npm")).expect("the packages");
        listing.map(|entry| entry.expect("a package").path())
    }

    fn publish(&self, file: &Path) {
        let manifest = succeed(
            self.workshop
                .command("tar")
                .arg("-xzOf")
                .arg(file)
                .arg("package/package.json"),
        );
        let mut manifest: Value = manifest.parse().expect("JSON");
        let [name, version] =
            ["name", "version"].map(|key| manifest[key].as_str().expect("text").to_owned());
        let path = format!("/{name}/-/{name}-{version}.tgz");
        manifest["dist"] = json!({"tarball": format!("{}{path}", self.url)});
        let listing = json!({"name": name, "dist-tags": {"latest": version}, "versions": {&version: manifest}});
        let bodies = [
            (path, fs::read(file).expect("the package")),
            (format!("/{name}"), listing.to_string().into()),
        ];
        self.bodies.lock().unwrap().extend(bodies);
    }

    /// The same under a later version, with a binary that differs by one byte at its end.
    pub fn release(&self, version: &str) {
        let script = r#"rm -rf package; tar -xzf "$1"; sed -i.old "s/\"$2\"/\"$3\"/" package/package.json
            [ ! -d package/bin ] || echo >> package/bin/loop-pack; tar -cf - package | gzip -1 > next.tgz"#;
        for file in self.packed() {
            succeed(
                self.workshop
                    .command("sh")
                    .args(["-ec", script, "sh"])
                    .arg(file)
                    .args([env!("CARGO_PKG_VERSION"), version]),
            );
            self.publish(&self.workshop.work.join("next.tgz"));
        }
    }

    /// Leaves the home with Node, npm and a shell on PATH, no Rust, and no other registry.
    pub fn serve(&self, home: &mut TestHome) {
        let tools = home.user.join("tools");
        fs::create_dir(&tools).expect("a folder in the home");
        for name in ["node", "npm", "npx", "sh", "bash", "sleep", "git"] {
            let found = succeed(
                home.command("sh")
                    .args(["-c", &format!("command -v {name}")]),
            );
            std::os::unix::fs::symlink(found.trim(), tools.join(name)).expect("a link");
        }
        home.env.insert("PATH".into(), tools.into());
        let settings = [
            ("registry", self.url.as_str()),
            ("audit", "false"),
            ("fund", "false"),
            ("update_notifier", "false"),
            ("yes", "true"),
        ];
        home.env
            .extend(settings.map(|(key, value)| (format!("npm_config_{key}"), value.into())));
    }
}
