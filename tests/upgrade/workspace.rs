//! The two builds, and a pair of projects that the released one has filled.

use std::env;
use std::process::Command;

use serde_json::Value;

use crate::fixture::{Folder, Run, Runs, TALA, World};

#[derive(Clone, Copy)]
pub enum Build {
    Released,
    Current,
}

/// The `api_revision` of the release.
pub fn released_revision() -> u32 {
    let revision = env::var("RELEASED_REVISION").expect("run `make upgrade-check`");
    revision.parse().unwrap()
}

impl Build {
    pub fn program(self) -> String {
        match self {
            Self::Released => env::var("RELEASED_TALA").expect("run `make upgrade-check`"),
            Self::Current => TALA.into(),
        }
    }

    /// This build in `folder`. The arguments are split at spaces.
    pub fn command(self, folder: &Folder, arguments: &str) -> Command {
        let mut command = folder.program(self.program());
        command.args(arguments.split(' '));
        command
    }

    pub fn run(self, folder: &Folder, arguments: &str) -> Run {
        self.command(folder, arguments).run()
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn json(self, folder: &Folder, arguments: &str) -> Value {
        self.run(folder, &format!("{arguments} --json")).ok().json()
    }
}

pub struct Workspace {
    pub api: Folder,
    pub web: Folder,
    pub world: World,
}

impl Workspace {
    /// `api` is a main checkout, and `web` a worktree of a repository that is out of sight.
    pub fn served_by(build: Build) -> Self {
        let world = World::new();
        let [api, far] = ["api", "far/away"].map(|path| world.checkout(path));
        let web = world.worktree(&far, "../../web", "b");
        Self::fill(world, api, web, build)
    }

    pub fn outside_git(build: Build) -> Self {
        let world = World::new();
        let [api, web] = ["api", "web"].map(|path| world.folder(path));
        Self::fill(world, api, web, build)
    }

    /// Has the release store messages, read marks, a close, a key, a contact and a scan. Then
    /// starts the daemons of `build`.
    fn fill(world: World, api: Folder, web: Folder, build: Build) -> Self {
        world.folder("bare");
        api.spec(
            "reviewer",
            "capabilities: [review]\ndependencies: [tester, missing]",
        );
        api.spec("tester", "domain: quality\ntools: Read");
        web.spec("designer", "capabilities: [review]");
        Build::Released.run(&web, "init").ok();
        for command in [
            "init",
            "registry scan",
            "send first --as ann --key k1",
            "wait --timeout 0",
            "send two\nlines,\t\"quoted\",é",
            "wait --timeout 0 --as bob",
            "send unread --as ann",
            "send done --as ann -s old",
            "close old",
            "send question --to web",
        ] {
            Build::Released.run(&api, command).ok();
        }
        Build::Released.run(&web, "send -s api late").ok();

        let workspace = Self { api, web, world };
        workspace.stop_daemons();
        workspace.api.spec("tester", "domain: quality\ntools: Grep");
        for project in [&workspace.api, &workspace.web] {
            build.run(project, "start").ok();
            // Once this is answered, the first scan is over.
            assert_eq!(
                project.call("POST /api/registry/scan", Value::Null).status,
                200
            );
        }
        workspace
    }

    /// The folder that holds the projects.
    pub fn root(&self) -> &str {
        self.world.root.to_str().unwrap()
    }

    /// Stops the daemons, with the released client.
    pub fn stop_daemons(&self) {
        Build::Released.run(&self.api, "stop").ok();
        Build::Released.run(&self.web, "stop").ok();
    }
}
