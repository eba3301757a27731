use crate::Name;
use crate::broker::{Removed, words};

words! {
    /// Which of a feature's values are the good ones.
    Better {
        /// As with a response time or a price.
        Lower = "lower",
        /// As with availability.
        Higher = "higher",
    }
}

record! {
    /// A quality by which a task's services are compared, with the scale that scores it from 1 to 5.
    #[derive(PartialEq)]
    #[serde(deny_unknown_fields)]
    Feature {
        /// Its name.
        name: Name,
        /// Where one score ends and the next begins, ascending. A value on a threshold takes the better score.
        thresholds: [f64; 4],
        /// Which end of the scale scores 5.
        better: Better,
    }
}

record! {
    /// Something that several services can do.
    Task {
        /// Its name.
        name: Name,
        /// The group that it is in.
        group: Name,
        /// What its services are scored on.
        features: Vec<Feature>,
    }
    optional {
        /// How many services perform it.
        services: u64,
    }
}

operation! {
    /// Creates a task. Creating the very same task again changes nothing.
    registry."task-create" for GroupAdmin(group) -> Task,
    POST "/tasks" => 201;
    CreateTask {
        /// Its name.
        name: Name,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
        /// At most 16.
        features: Vec<Feature>,
    }
}

operation! {
    /// Changes a task's features, and scores its services anew. One with no value for a new feature scores 1 on it.
    registry."task-update" for GroupAdmin(group) -> Task,
    PATCH "/tasks/{name}";
    UpdateTask {
        /// The task.
        name: Name,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
        /// Features to add, or to replace those of the same names.
        features: Vec<Feature>,
        /// Features to take away.
        without: Vec<Name>,
    }
}

operation! {
    /// Describes a task.
    registry."task-show" for GroupReader(group) -> Task,
    GET "/tasks/{name}";
    ShowTask {
        /// The task.
        name: Name,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
    }
}

listing! {
    /// Lists a group's tasks.
    registry."task-list" for GroupReader(group) -> Task,
    GET "/tasks";
    ListTasks {}
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
    }
}

operation! {
    /// Removes a task that no service performs.
    registry."task-remove" for GroupAdmin(group) -> Removed,
    DELETE "/tasks/{name}";
    RemoveTask {
        /// The task.
        name: Name,
    }
    optional {
        /// The group, if not `default`.
        group: Option<Name>,
    }
}
