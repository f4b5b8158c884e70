using Sparring.Logic;
using Unity.MLAgents.Policies;
using UnityEngine;
#if SPARRING_INFERENCE_ENGINE
using Model = Unity.InferenceEngine.ModelAsset;
#elif SPARRING_SENTIS
using Model = Unity.Sentis.ModelAsset;
#else
using Model = Unity.Barracuda.NNModel;
#endif

namespace Sparring
{
    /// <summary>Between the plain classes and the engine, and all that differs between its versions.</summary>
    static class Engine
    {
        public static Vec ToVec(this Vector3 vector) => new Vec(vector.x, vector.y, vector.z);

        public static Vector3 ToVector3(this Vec vector) => new Vector3((float)vector.X, (float)vector.Y, (float)vector.Z);

        public static Quat ToQuat(this Quaternion q) => new Quat(new Vec(q.x, q.y, q.z), q.w);

        public static Quaternion ToQuaternion(this Quat q) =>
            new Quaternion((float)q.Axis.X, (float)q.Axis.Y, (float)q.Axis.Z, (float)q.W);

        public static void UseModelUnlessSet(BehaviorParameters behavior, string resource)
        {
            if (behavior.Model == null) behavior.Model = Resources.Load<Model>(resource);
        }

#if UNITY_6000_0_OR_NEWER
        public static Vector3 GetVelocity(this Rigidbody body) => body.linearVelocity;

        public static void SetVelocity(this Rigidbody body, Vector3 velocity) => body.linearVelocity = velocity;

        public static PhysicsMaterial Frictionless() =>
            new PhysicsMaterial { dynamicFriction = 0, staticFriction = 0, frictionCombine = PhysicsMaterialCombine.Minimum };
#else
        public static Vector3 GetVelocity(this Rigidbody body) => body.velocity;

        public static void SetVelocity(this Rigidbody body, Vector3 velocity) => body.velocity = velocity;

        public static PhysicMaterial Frictionless() =>
            new PhysicMaterial { dynamicFriction = 0, staticFriction = 0, frictionCombine = PhysicMaterialCombine.Minimum };
#endif
    }
}
